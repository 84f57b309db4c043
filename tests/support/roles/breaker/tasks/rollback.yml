---
- name: Mend it  # noqa: command-instead-of-shell
  ansible.builtin.shell: "{{ breaker_mend }}"
  changed_when: true
