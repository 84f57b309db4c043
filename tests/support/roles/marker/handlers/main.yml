---
- name: Restart
  ansible.builtin.script: step.sh handler {{ marker_folder }} {{ rollout_node }}
  changed_when: true
