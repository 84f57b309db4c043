---
# before_drain. It needs alertmanager_url. The silence expires by itself, so a run that dies hides nothing for long.
- name: Silence the node's alerts
  ansible.builtin.uri:
    url: "{{ alertmanager_url }}/api/v2/silences"
    method: POST
    body_format: json
    body:
      matchers: [{name: "{{ alertmanager_node_label | default('node') }}", value: "{{ rollout_node }}", isRegex: false}]
      startsAt: "{{ '%Y-%m-%dT%H:%M:%SZ' | strftime(utc=true) }}"
      endsAt: "{{ '%Y-%m-%dT%H:%M:%SZ' | strftime(now().timestamp() + 60 * silence_minutes | default(30) | int, utc=true) }}"
      createdBy: nodesmith.kube
      comment: A rollout is changing this node.
  delegate_to: localhost
  become: false
  register: silence_made
