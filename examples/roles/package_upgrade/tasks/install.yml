---
- name: Install the package
  ansible.builtin.apt:
    name: "{{ package_upgrade_name }}={{ package_upgrade_target }}"
    allow_downgrade: true

# Not a handler: a resumed run finds the package installed, and must still reboot.
- name: Reboot
  ansible.builtin.reboot:
