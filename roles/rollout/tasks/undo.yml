---
- name: Take the nodes out of service
  nodesmith.kube.rollout_step:
    step: undo
  run_once: true
  register: _rollout_step

- name: Wait for a host that its change has cut off
  nodesmith.kube.rollout_host:
    step: await_return
  when: _rollout_step.on_trial
  run_once: "{{ not _rollout_step.on_trial }}"

- name: Undo the change
  ansible.builtin.import_tasks: each_component.yml
  vars:
    _rollout_file: rollback

- name: Confirm over a new connection
  nodesmith.kube.rollout_host:
    step: confirm
    after: rollback
  when: _rollout_step.on_trial
  run_once: "{{ not _rollout_step.on_trial }}"

- name: Read back
  ansible.builtin.import_tasks: read_back.yml

- name: Wait for a fresh heartbeat after the rollback
  nodesmith.kube.rollout_step:
    step: restored
  run_once: true
  register: _rollout_step

- name: Compare the hosts with their past
  ansible.builtin.import_tasks: examine.yml

- name: Uncordon the nodes that are healthy again
  nodesmith.kube.rollout_step:
    step: undone
  run_once: true
  register: _rollout_step

- name: Run your hooks
  ansible.builtin.import_tasks: hooks.yml
