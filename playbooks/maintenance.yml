---
- name: Take nodes out of service, or put them back
  ansible.builtin.import_playbook: nodesmith.kube.rollout
  vars:
    rollout_components: [nodesmith.kube.maintenance]
    _rollout_only_role: ""
    rollout_control_plane: true
    rollout_soak_seconds: 0
