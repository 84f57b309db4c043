---
- name: Take as long as this node's change does
  ansible.builtin.command: sleep {{ change_seconds[inventory_hostname] }}
  changed_when: true
