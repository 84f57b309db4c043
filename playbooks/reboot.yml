---
- name: Reboot the hosts
  ansible.builtin.import_playbook: nodesmith.kube.rollout
  vars:
    _rollout_only_role: nodesmith.kube.reboot
