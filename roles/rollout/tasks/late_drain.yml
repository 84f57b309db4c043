---
# change.yml comes back here for as long as some node of the batch waits for its drain.
- name: Drain the nodes whose change has stopped short
  nodesmith.kube.rollout_step:
    step: late_drain
  run_once: true
  register: _rollout_step

- name: Go on with their change
  ansible.builtin.import_tasks: change.yml
