---
argument_specs:
  main:
    short_description: Install, upgrade or uninstall Kata Containers
    description:
      - A component of the rollout, driven by the KataConfig. It also works in a plain play, which drains nothing.
    options:
      kata_state:
        description: V(absent) uninstalls in a plain play. A rollout takes it only when there is no KataConfig.
        type: str
        choices: [present, absent]
        default: present
      kata_version:
        description: >-
          The release, such as 3.21.0. Empty keeps the one recorded on the KataConfig. It is the same for all nodes, as
          are the shims and the checksums.
        type: raw
        default: ""
      kata_shims:
        description: The shims, such as qemu or qemu-runtime-rs. Empty keeps the recorded ones, or else gives qemu.
        type: list
        elements: str
        default: []
      kata_checksums:
        description: The SHA-256 checksum of each archive by file name, or the output of sha256sum.
        type: raw
        default: {}
      kata_source:
        description: A URL or path, of an archive or a folder of them. {version} and {file} are filled in.
        type: str
        default: https://github.com/kata-containers/kata-containers/releases/download/{version}/{file}
      kata_fetch_on:
        description: >-
          With V(controller), the control host fetches each archive once, and copies it out through Ansible's temporary
          folder. With V(host), each host reads O(kata_source) itself, and needs C(zstd) from Kata 3.21 on.
        type: str
        choices: [controller, host]
        default: controller
      kata_cache_dir:
        description: >-
          Where the control host keeps verified archives. It is never emptied.
        type: str
        default: ~/.cache/nodesmith/archives
      kata_overrides:
        description: By shim, any of C(config) (Kata's own settings), C(snapshotter) and C(overhead).
        type: dict
        default: {}
      kata_tolerations:
        description: Tolerations that the RuntimeClasses give their pods.
        type: list
        elements: dict
        default: []
      kata_allow_downgrade:
        description: Allow a version below the installed one.
        type: bool
        default: false
      kata_adopt:
        description: Back up and replace a Kata that another installer put there.
        type: bool
        default: false
      kata_check_virtualization:
        description: Demand KVM and the vhost modules, and check them at each boot.
        type: bool
        default: true
      kata_min_free_mb:
        description: The free space that /opt needs before a release is unpacked.
        type: int
        default: 10240
      kata_distribution:
        description: Overrides the detection of the container runtime.
        type: str
        choices: [auto, containerd, crio, k0s, k3s, microk8s, rke2]
        default: auto
      kata_runtime_config:
        description: The runtime's main config file, if it is not in the usual place.
        type: str
        default: ""
      kata_runtime_socket:
        description: The runtime's CRI socket, if it is not in the usual place.
        type: str
        default: ""
      kata_timeout:
        description: Seconds to wait for the handlers, and for each probe pod.
        type: int
        default: 120
      kata_probe_image:
        description: >-
          If set, a pod of each shim must start from this image before the node is labelled. It runs as user 65534. Set
          this, because nothing else shows that a virtual machine boots.
        type: str
        default: ""
      kata_probe_command:
        description: The probe pod's command. Empty runs the image's own.
        type: list
        elements: str
        default: []
      kata_probe_namespace:
        description: >-
          The probe pod's namespace. The shipped RBAC allows it in C(nodesmith-probe).
        type: str
        default: default
      kata_operator:
        description: Whether OpenShift's operator owns the KataConfig. V(auto), V(true) or V(false).
        type: raw
        default: auto
      kata_register:
        description: In a plain play, label the node and create the RuntimeClasses. False needs no cluster.
        type: bool
        default: true
