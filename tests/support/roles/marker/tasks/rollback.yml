---
- name: Take the step rollback
  ansible.builtin.script: step.sh rollback {{ marker_folder }} {{ rollout_node }} {{ rollout_component.before }}
  changed_when: true
