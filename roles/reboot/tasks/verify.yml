---
- name: Check that the host has rebooted
  nodesmith.kube.patch_host:
    step: verify_reboot
    change: "{{ rollout_component }}"
