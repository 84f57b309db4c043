---
- name: Ask whether the host needs a reboot
  nodesmith.kube.patch_host:
    step: inspect_reboot
    wanted: "{{ reboot_wanted }}"
  register: reboot_change
