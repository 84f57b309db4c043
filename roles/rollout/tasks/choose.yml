---
- name: Choose the hosts to inspect
  nodesmith.kube.rollout_step:
    step: select
  run_once: true
  register: _rollout_step
