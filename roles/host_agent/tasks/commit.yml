---
- name: Make the agent's change final
  become: true
  nodesmith.kube.host_agent_service:
    step: commit
    change: "{{ _host_agent_open_change }}"
