---
- name: Read the version
  ansible.builtin.script: step.sh inspect {{ marker_folder }} {{ rollout_node }}
  register: marker_found
  changed_when: false
  check_mode: false

- name: Describe the change
  ansible.builtin.set_fact:
    marker_change:
      needed: "{{ marker_found.stdout | trim != marker_version }}"
      hash: "{{ marker_version }}"
      before: "{{ marker_found.stdout | trim }}"
      after: "{{ marker_version }}"
      drain: "{{ marker_drain }}"
      heartbeat: "{{ marker_heartbeat }}"
      uninstalls: "{{ marker_uninstalls | default(false) }}"
      detail: The file would say {{ marker_version }}.
