---
- name: Reboot, unless an earlier try has
  ansible.builtin.reboot:
    reboot_timeout: "{{ reboot_timeout }}"
  when: reboot_change.before == rollout_component.before
