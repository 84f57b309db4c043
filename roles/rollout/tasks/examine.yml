---
- name: Examine the host
  nodesmith.kube.rollout_host:
    step: examine
  when: _rollout_step.examine and lookup('nodesmith.kube.rollout', 'work') is truthy
  run_once: "{{ not _rollout_step.examine }}"
