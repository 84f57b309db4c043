---
- name: Read the KataConfig
  nodesmith.kube.kata_cluster:
    step: load
    settings: "{{ _kata_settings }}"
  register: kata_wanted
