---
- name: Decide which nodes go back
  nodesmith.kube.rollout_step:
    step: review
  run_once: true
