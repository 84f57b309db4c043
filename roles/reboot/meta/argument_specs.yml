---
argument_specs:
  main:
    short_description: Reboot a cluster's hosts
    description:
      - Run it through the playbook C(nodesmith.kube.reboot).
      - A kernel that the host has not booted yet gets a trial boot, where GRUB allows one.
    author: The nodesmith.kube maintainers
    options:
      reboot_all:
        description: Also reboot the hosts that do not need it. That needs C(rollout_id).
        type: bool
        default: false
      reboot_timeout:
        description: Seconds for a host to come back. After a failed trial it boots twice.
        type: int
        default: 1200
