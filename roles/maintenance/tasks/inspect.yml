---
- name: Tell the rollout
  ansible.builtin.set_fact:
    maintenance_change: "{{ rollout_component.wanted }}"
