---
# The engine. It applies rollout_components, then rollout_role: see docs/reference/rollout.md.
# Only after a play has run can the next one's `hosts` see inventory variables.
- name: Load the inventory's variables
  hosts: all
  gather_facts: false
  tasks: []

- name: Open the run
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
        _rollout_part: open

- name: Roll back what an earlier run owes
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

- name: Choose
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
        _rollout_part: choose

# In shares, because Ansible's time for a task on one host grows with the number of hosts in the play.
# Outside the role and without a condition: those would cost as much again as the task.
- name: Reach
  hosts: "{{ query('nodesmith.kube.rollout', 'due', 'reach') }}"
  serial: "{{ query('nodesmith.kube.rollout', 'shares', 'reach') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Reach the host
      nodesmith.kube.rollout_host:
        step: reach

- name: Inspect
  hosts: "{{ query('nodesmith.kube.rollout', 'due', 'inspect') }}"
  serial: "{{ query('nodesmith.kube.rollout', 'shares', 'inspect') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.rollout
      vars:
        _rollout_part: inspect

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

- name: Stage
  hosts: "{{ query('nodesmith.kube.rollout', 'due', 'stage') }}"
  serial: "{{ query('nodesmith.kube.rollout', 'shares', 'stage') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.rollout
      vars:
        _rollout_part: stage

- name: Settle the batches
  hosts: "{{ query('nodesmith.kube.rollout', 'targets', 'work') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.rollout
      vars:
        _rollout_part: settle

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

- name: Look again
  hosts: "{{ query('nodesmith.kube.rollout', 'targets', 'work') }}"
  strategy: linear
  any_errors_fatal: false
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.rollout
      vars:
        _rollout_part: second_round

- name: Apply to the nodes that had to wait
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
  hosts: "{{ query('nodesmith.kube.rollout', 'targets', 'work') }}"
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
