---
- name: Make FRR's change final
  become: true
  nodesmith.kube.frr_config:
    step: commit
    change: "{{ _frr_open_change }}"
