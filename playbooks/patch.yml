---
- name: Update the hosts' packages
  ansible.builtin.import_playbook: nodesmith.kube.rollout
  vars:
    rollout_components: [nodesmith.kube.patch]
    _rollout_only_role: ""
