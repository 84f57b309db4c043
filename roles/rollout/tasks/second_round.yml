---
- name: Look for room for the nodes that had to wait
  nodesmith.kube.rollout_step:
    step: second_round
  run_once: true
