---
- name: Run each component's file once
  run_once: true
  block:
    - name: Run {{ _rollout_file }}
      ansible.builtin.include_role:
        name: "{{ _rollout_role.role }}"
        tasks_from: "{{ _rollout_file }}"
        apply:
          run_once: true
      loop: "{{ _rollout_run.components[_rollout_file] }}"
      loop_control:
        loop_var: _rollout_role
        label: "{{ _rollout_role.name }}"
  rescue:
    - name: Record the failure
      nodesmith.kube.rollout_host:
        event: run_failed
        file: "{{ _rollout_file }}"
