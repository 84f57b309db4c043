---
- name: Roll out FRR and each node's network config
  ansible.builtin.import_playbook: rollout.yml
  vars:
    rollout_components: [nodesmith.kube.frr, nodesmith.kube.host_agent]
