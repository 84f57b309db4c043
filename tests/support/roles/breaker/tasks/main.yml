---
- name: Do the harm  # noqa: command-instead-of-shell
  ansible.builtin.shell: "{{ breaker_harm }}"
  changed_when: true
