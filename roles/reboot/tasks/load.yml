---
- name: Read which nodes are meant
  nodesmith.kube.reboot_host:
    step: load
  register: reboot_wanted
