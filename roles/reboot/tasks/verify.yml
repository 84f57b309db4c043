---
- name: Check that the host has rebooted
  nodesmith.kube.reboot_host:
    step: verify
    change: "{{ rollout_component }}"
