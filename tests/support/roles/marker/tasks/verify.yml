---
- name: Take the step verify
  ansible.builtin.script: step.sh verify {{ marker_folder }} {{ rollout_node }}
  changed_when: false
