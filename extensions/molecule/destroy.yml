---
- name: End the scenario, and with it a lab that it has started
  hosts: localhost
  gather_facts: false
  tasks: []
