---
- name: Read which nodes are meant
  nodesmith.kube.patch_host:
    step: load_reboot
  register: reboot_wanted
