---
- name: Roll out Kata Containers as the KataConfig asks
  ansible.builtin.import_playbook: rollout.yml
  vars:
    rollout_components: [nodesmith.kube.kata]
