---
- name: Bring the agent and its networks to the wanted state
  ansible.builtin.include_tasks: "{{ 'plain' if rollout_component is not defined and _host_agent_apply else 'apply' }}.yml"
