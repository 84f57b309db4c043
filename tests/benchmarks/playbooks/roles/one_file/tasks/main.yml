---
- name: Write a config
  ansible.builtin.copy:
    content: "{{ content }}\n"
    dest: /etc/one-file
    mode: "0644"
