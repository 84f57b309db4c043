---
# The engine. It applies rollout_components, then rollout_role: see docs/rollout.md.
# Only after a play has run can the next one's `hosts` see inventory variables.
- name: Load the inventory's variables
  hosts: all
  gather_facts: false
  tasks: []

- name: Plan
  hosts: "{{ query('nodesmith.kube.rollout', 'targets') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.rollout
      vars:
        _rollout_part: plan

- name: Apply
  hosts: "{{ query('nodesmith.kube.rollout', 'hosts') }}"
  serial: "{{ query('nodesmith.kube.rollout', 'serial') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.rollout
      vars:
        _rollout_part: batch

- name: Review
  hosts: "{{ query('nodesmith.kube.rollout', 'targets') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.rollout
      vars:
        _rollout_part: review

- name: Roll back
  hosts: "{{ query('nodesmith.kube.rollout', 'hosts') }}"
  serial: "{{ query('nodesmith.kube.rollout', 'serial') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.rollout
      vars:
        _rollout_part: batch

- name: Finish
  hosts: "{{ query('nodesmith.kube.rollout', 'targets') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.rollout
      vars:
        _rollout_part: finish
