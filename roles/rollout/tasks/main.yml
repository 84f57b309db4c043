---
- name: Refuse to run outside the collection's playbooks
  ansible.builtin.fail:
    msg: "A rollout needs several plays. Instead of this role, use import_playbook: nodesmith.kube.rollout."
  run_once: true
