---
- name: Make a new kernel the default
  nodesmith.kube.reboot_host:
    step: commit
    change: "{{ rollout_component }}"
