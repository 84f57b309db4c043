---
- name: Reboot the hosts
  ansible.builtin.import_playbook: nodesmith.kube.rollout
  vars:
    rollout_role: nodesmith.kube.reboot
