---
- name: Make each node what its pool label says, an OpenYurt edge node or an ordinary one
  ansible.builtin.import_playbook: nodesmith.kube.rollout
  vars:
    rollout_components: [nodesmith.kube.yurthub]
    _yurthub_asked: true
