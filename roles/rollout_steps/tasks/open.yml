---
- name: Check the variables, the roles and the cluster
  nodesmith.kube.rollout_step:
    step: begin
  run_once: true
  register: _rollout_run

# A task file that does not parse ends the playbook on the spot, which must not happen in the middle of a batch.
- name: Load your role without running it
  ansible.builtin.include_role:
    name: "{{ item.role }}"
    tasks_from: "{{ item.file }}"
    public: true
    apply:
      when: false
  loop: "{{ _rollout_run.unloaded_files }}"
  run_once: true

- name: Load your hooks without running them
  ansible.builtin.include_tasks:
    file: "{{ item }}"
    apply:
      when: false
  loop: "{{ _rollout_run.hook_files }}"
  run_once: true

- name: Check your role's arguments
  ansible.builtin.validate_argument_spec:
    argument_spec: "{{ item.options }}"
  loop: "{{ _rollout_run.argument_specs }}"
  loop_control:
    label: "{{ item.options | list }}"
  no_log: "{{ item.secret }}"
  failed_when: false  # the next step refuses; Ansible's own error would print a secret in spite of no_log
  run_once: true
  register: _rollout_arguments

- name: Lock the cluster
  nodesmith.kube.rollout_step:
    step: lock
  run_once: true
  register: _rollout_step

- name: Read the wanted state
  ansible.builtin.import_tasks: run_turn.yml

- name: Tell the engine of it
  nodesmith.kube.rollout_step:
    step: next
  run_once: true
  register: _rollout_step
