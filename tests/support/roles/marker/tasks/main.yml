---
- name: Take the step main
  ansible.builtin.script: step.sh main {{ marker_folder }} {{ rollout_node }} {{ rollout_component.after }}
  changed_when: true
  notify: Restart
