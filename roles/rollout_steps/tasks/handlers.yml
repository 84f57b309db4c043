---
# Left to the end of the play, they would run after the uncordon, and their failure would escape the rescue.
- name: Run the notified handlers
  ansible.builtin.meta: flush_handlers
  when: _rollout_role.name in _rollout_work
