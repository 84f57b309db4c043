---
- name: Make a new kernel the default
  nodesmith.kube.patch_host:
    step: commit
    change: "{{ rollout_component }}"
