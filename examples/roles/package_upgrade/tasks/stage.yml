---
- name: Refresh the package lists
  ansible.builtin.apt:
    update_cache: true

# The old version too: if the repository has dropped it, better to learn that now than during a rollback.
- name: Download both versions
  ansible.builtin.command:
    argv: [apt-get, install, --download-only, --reinstall, --allow-downgrades, --yes, "{{ package_upgrade_name }}={{ item }}"]
  loop: ["{{ rollout_component.before }}", "{{ rollout_component.after }}"]
  changed_when: false
