---
# Every host loops over the same list. With lists of their own, Ansible would run them one by one, and out of order.
- name: Go through the components for {{ _rollout_file }}
  ansible.builtin.include_tasks: on_host.yml
  loop: "{{ _rollout_run.components[_rollout_file] }}"
  loop_control:
    loop_var: _rollout_role
    label: "{{ _rollout_role.name }}"
