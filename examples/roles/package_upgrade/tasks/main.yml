---
- name: Install the new version
  ansible.builtin.import_tasks: install.yml
  vars:
    package_upgrade_target: "{{ rollout_component.after }}"
