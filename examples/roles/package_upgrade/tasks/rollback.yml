---
- name: Install the old version
  ansible.builtin.import_tasks: install.yml
  vars:
    package_upgrade_target: "{{ rollout_component.before }}"

- name: Check that the host works again
  ansible.builtin.import_tasks: verify.yml
