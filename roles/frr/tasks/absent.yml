---
- name: Find out whose FRR this is
  become: true
  nodesmith.kube.frr_config:
    state: absent
  check_mode: true
  diff: false
  changed_when: false
  register: __frr_found

- name: Keep the files that go with the package
  become: true
  nodesmith.kube.frr_config:
    step: keep
    change: "{{ _frr_open_change }}"
  when: __frr_found.purge

- name: Remove FRR
  ansible.builtin.import_tasks: package.yml
  vars:
    _frr_package: absent
  when: __frr_found.purge

- name: Remove the role's files, or restore an adopted FRR
  become: true
  nodesmith.kube.frr_config:
    state: absent
    change: "{{ _frr_open_change }}"
