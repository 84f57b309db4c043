---
# finished. It needs chat_webhook: an incoming webhook of Slack, Mattermost or Rocket.Chat.
- name: Tell the team
  ansible.builtin.uri:
    url: "{{ chat_webhook }}"
    method: POST
    body_format: json
    body:
      text: >-
        Rollout {{ rollout_report.run }} by {{ rollout_report.user }}
        {{ 'failed' if rollout_report.failed else 'is complete' if rollout_report.complete else 'is incomplete' }}:
        {{ rollout_report.counts.items() | map('reverse') | map('join', ' ') | join(', ') }}.
  delegate_to: localhost
  become: false
  no_log: true  # the address is the credential
