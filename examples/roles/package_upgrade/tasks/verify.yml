---
- name: Run the check
  ansible.builtin.command: "{{ package_upgrade_check }}"
  changed_when: false
