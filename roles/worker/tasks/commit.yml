---
- name: Make the change final
  nodesmith.kube.worker_host:
    step: commit
    settings: "{{ _worker_settings }}"
    node: "{{ rollout_node }}"
    change: "{{ rollout_component }}"
