---
- name: List what differs from the wanted state, and change nothing
  ansible.builtin.import_playbook: nodesmith.kube.site
  vars:
    _rollout_drift: true
