---
- name: Reach the host
  nodesmith.kube.rollout_host:
    step: await_admission
  when: _rollout_step.needs_hosts

- name: Admit and cordon the nodes that fit
  nodesmith.kube.rollout_step:
    step: gate
  run_once: true
  register: _rollout_step

- name: Start no more batches
  ansible.builtin.meta: end_play
  when: _rollout_step.stopped

- name: Note how the hosts are
  ansible.builtin.import_tasks: examine.yml

- name: Publish the start of the batch
  ansible.builtin.import_tasks: once.yml
  vars:
    _rollout_file: publish
    rollout_moment: batch_started

- name: Run your hooks
  ansible.builtin.import_tasks: hooks.yml

- name: Drain
  nodesmith.kube.rollout_step:
    step: drain
  run_once: true
  register: _rollout_step

- name: Change the nodes
  ansible.builtin.import_tasks: change.yml

- name: Commit
  ansible.builtin.import_tasks: each_component.yml
  vars:
    _rollout_file: commit

- name: Finish the nodes that are committed
  nodesmith.kube.rollout_step:
    step: committed
  run_once: true
  register: _rollout_step

- name: Read back
  ansible.builtin.import_tasks: read_back.yml

- name: Publish the end of the batch
  ansible.builtin.import_tasks: once.yml
  vars:
    _rollout_file: publish
    rollout_moment: batch_ended

- name: Record the batch
  nodesmith.kube.rollout_step:
    step: report
  run_once: true
  register: _rollout_step

# Ansible gives a host up over a missing include, or another host's failed run_once. It is still to be rolled back.
- name: Take back the hosts that Ansible has dropped
  ansible.builtin.meta: clear_host_errors
  when: _rollout_step.dropped

- name: End the batch without failing them
  ansible.builtin.meta: end_batch
  when: _rollout_step.dropped
