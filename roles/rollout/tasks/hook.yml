---
- name: Run one hook on the hosts for which it is due
  vars:
    rollout_node: "{{ k8s_node_name | default(inventory_hostname) }}"
    _rollout_due: "{{ lookup('nodesmith.kube.rollout', 'work').hook | default('') == _rollout_hook.moment }}"
  block:
    - name: Run {{ _rollout_hook.moment }}
      ansible.builtin.include_tasks: "{{ _rollout_hook.file }}"
      when: _rollout_due
  rescue:
    - name: Record the failure
      nodesmith.kube.rollout_host:
        step: hook_failed
        component: "{{ _rollout_hook.moment }}"
        file: "{{ _rollout_hook.file | basename | splitext | first }}"
