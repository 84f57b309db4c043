---
- name: Bring FRR to the wanted state
  ansible.builtin.include_tasks: "{{ frr_state }}.yml"
