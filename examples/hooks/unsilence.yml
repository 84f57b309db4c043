---
# after_uncordon. It ends the silence before the soak, so that a gate on alerts sees this node's.
- name: End the node's silence
  ansible.builtin.uri:
    url: "{{ alertmanager_url }}/api/v2/silence/{{ silence_made.json.silenceID }}"
    method: DELETE
  delegate_to: localhost
  become: false
  when: silence_made.json.silenceID is defined
  failed_when: false  # it expires anyway
