---
- name: Unpack the Kata release beside the active one
  nodesmith.kube.kata_host:
    step: stage
    settings: "{{ _kata_settings }}"
    wanted: "{{ kata_wanted }}"
    node: "{{ __kata_node }}"
  become: true
