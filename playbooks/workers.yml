---
# Brings each of worker_pools to its replicas and its template: see docs/reference/workers.md.
- name: Read the pools
  hosts: "{{ query('nodesmith.kube.workers', 'all') }}"
  strategy: linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.worker
        tasks_from: begin

- name: Survey
  hosts: "{{ query('nodesmith.kube.workers', 'survey') }}"
  strategy: linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.worker
        tasks_from: survey

- name: Claim
  hosts: "{{ query('nodesmith.kube.workers', 'all') }}"
  strategy: linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.worker
        tasks_from: claim

- name: Join
  hosts: "{{ query('nodesmith.kube.workers', 'join') }}"
  serial: "{{ query('nodesmith.kube.workers', 'batch') }}"
  strategy: linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.worker
        tasks_from: join

- name: Release the hosts that are not in service
  hosts: "{{ query('nodesmith.kube.workers', 'release') }}"
  strategy: linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.worker
        tasks_from: release

- name: Change and remove the workers that are in service
  ansible.builtin.import_playbook: rollout.yml
  vars:
    rollout_hosts: "{{ query('nodesmith.kube.workers', 'rollout') }}"
    rollout_components: [nodesmith.kube.worker]
    _rollout_only_role: ""
    _rollout_may_be_empty: true

- name: Show the pools
  hosts: "{{ query('nodesmith.kube.workers', 'all') }}"
  strategy: linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  tasks:
    - name: Take the steps
      ansible.builtin.import_role:
        name: nodesmith.kube.worker
        tasks_from: finish
