---
- name: Find the host's updates
  nodesmith.kube.patch_host:
    step: inspect
  register: patch_change
