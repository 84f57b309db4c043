---
argument_specs:
  main:
    short_description: Update the packages of a cluster's hosts
    description: Run it through the playbook C(nodesmith.kube.patch).
    author: The nodesmith.kube maintainers
    options:
      patch_updates:
        description: >-
          Every update that apt or dnf would install under the host's policy, or only the security updates. With apt
          those are the versions from a source with C(security) in its suite or path, and with dnf those of its
          advisories. Kubernetes' own packages stay unless C(patch_packages) names them.
        type: str
        choices: [all, security]
        default: all
      patch_packages:
        description: >-
          Update only these, each C(NAME) or C(NAME=VERSION). A named package is updated even if it is held,
          excluded or locked. One that a host lacks is not installed, and one that no host has is an error.
        type: raw
        default: []
      patch_trial_boot:
        description: If false, a new kernel becomes the default at once, and also where the boot loader allows no trial.
        type: bool
        default: true
      patch_refresh:
        description: Forget the versions that an unfinished rollout has fixed, and begin anew with the newest.
        type: bool
        default: false
      patch_reboot_timeout:
        description: Seconds for a host to come back. After a failed trial it boots twice.
        type: int
        default: 1200
