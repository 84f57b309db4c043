---
# The task that notified them may report no change now.
- name: Notify the handlers that an earlier try owes
  ansible.builtin.debug:
    msg: "{{ _rollout_owed }}"
  vars:
    _rollout_owed: "{{ lookup('nodesmith.kube.rollout', 'work').owed[_rollout_role.name] | default([]) }}"
  changed_when: true
  notify: "{{ lookup('nodesmith.kube.rollout', 'work').owed[_rollout_role.name] | default([]) }}"
  when: _rollout_step.owes and _rollout_task.kind == 'components' and _rollout_owed is truthy
  run_once: "{{ not (_rollout_step.owes or _rollout_flows) }}"

# Left to the end of the play, they would run after the uncordon, and their failure would escape the rescue.
- name: Run the notified handlers
  ansible.builtin.meta: flush_handlers
  when: _rollout_role.name in _rollout_work
