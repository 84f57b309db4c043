---
- name: Apply Kata
  ansible.builtin.include_tasks: "{{ 'apply.yml' if rollout_component is defined else 'plain.yml' }}"
