---
- name: Apply every component that a node needs, within one drain
  ansible.builtin.import_playbook: nodesmith.kube.rollout
  vars:
    _rollout_everything: true
    rollout_components:
      - nodesmith.kube.frr
      - nodesmith.kube.host_agent
      - nodesmith.kube.kata
      - nodesmith.kube.yurthub
