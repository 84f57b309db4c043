---
- name: Read the installed version
  ansible.builtin.command:
    argv: [dpkg-query, --show, "--showformat=${Version}", "{{ package_upgrade_name }}"]
  register: package_upgrade_installed
  changed_when: false
  check_mode: false

- name: Tell the rollout what would change
  ansible.builtin.set_fact:
    package_upgrade_change:
      needed: "{{ package_upgrade_installed.stdout != package_upgrade_version | string }}"
      hash: "{{ package_upgrade_name }}={{ package_upgrade_version }}"
      before: "{{ package_upgrade_installed.stdout }}"
      after: "{{ package_upgrade_version | string }}"
