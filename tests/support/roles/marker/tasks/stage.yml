---
- name: Take the step stage
  ansible.builtin.script: step.sh stage {{ marker_folder }} {{ rollout_node }}
  changed_when: false
