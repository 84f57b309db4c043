---
- name: Inspect
  ansible.builtin.import_tasks: each_component.yml
  vars:
    _rollout_file: inspect
