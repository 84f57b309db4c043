---
- name: Find out whether there is a change to undo
  become: true
  nodesmith.kube.frr_config: &undo
    step: undo
    change: "{{ _frr_open_change }}"
  check_mode: true
  register: __frr_found

- name: Install FRR again
  ansible.builtin.import_tasks: package.yml
  vars:
    _frr_package: present
  when: __frr_found is changed and not __frr_found.installed

- name: Undo the change
  become: true
  nodesmith.kube.frr_config: *undo

# For a change that has no undo record: one of a plain play, or of an earlier release.
- name: Go back to the earlier base configuration
  become: true
  nodesmith.kube.frr_config:
    revision: "{{ _frr_before }}"
  when: _frr_before != "0"

- name: Undo the first installation
  when: _frr_before == "0"
  block:
    - name: Find out whether the installation started
      become: true
      ansible.builtin.stat:
        path: /var/lib/nodesmith/frr/owner.json
      register: __frr_owner

    - name: Remove FRR again
      ansible.builtin.include_tasks: absent.yml
      vars:
        _frr_open_change: {}
      when: __frr_owner.stat.exists
