---
- name: Decide whether to roll back every node
  nodesmith.kube.rollout_step:
    step: plan_rollback
  run_once: true
