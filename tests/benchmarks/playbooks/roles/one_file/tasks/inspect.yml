---
- name: Ask for a drain, and for no heartbeat
  ansible.builtin.set_fact:
    one_file_change: {needed: true, hash: "version {{ content }}", heartbeat: false}
