---
# Every host loops over the same list. With lists of their own, Ansible would run them one by one, and out of order.
- name: Go through the components for {{ _rollout_file }}
  ansible.builtin.include_tasks: "{{ _rollout_role.through }}"
  loop: "{{ _rollout_step.due }}"
  loop_control:
    loop_var: _rollout_role
    label: "{{ _rollout_role.name }}"
  # Even a skipped task costs a process for each host.
  run_once: "{{ not _rollout_step.due }}"
