---
- name: Finish, or roll back, the nodes that a run left half-changed
  ansible.builtin.import_playbook: site.yml
  vars:
    rollout_recover: finish
