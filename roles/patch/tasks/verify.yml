---
- name: Check the versions and the kernel
  nodesmith.kube.patch_host:
    step: verify
