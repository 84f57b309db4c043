---
- name: Bring FRR to the wanted state
  ansible.builtin.include_tasks: "{{ frr_state if rollout_component is defined else 'plain' }}.yml"
