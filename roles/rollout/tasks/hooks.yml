---
- name: Go through your hooks
  ansible.builtin.include_tasks: hook.yml
  loop: "{{ _rollout_step.hooks }}"
  loop_control:
    loop_var: _rollout_hook
  run_once: "{{ not _rollout_step.hooks }}"
