---
- name: Roll a version file out to one node
  ansible.builtin.import_playbook: nodesmith.kube.rollout
  vars:
    rollout_hosts: worker-1
    rollout_role: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}/tests/support/roles/marker"
    rollout_soak_seconds: 0
