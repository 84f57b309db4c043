---
# Only after a play has run can the next one's `hosts` see inventory variables.
- name: Load the inventory's variables
  hosts: all
  gather_facts: false
  tasks: []

- name: Ask the running rollout to start no further node
  hosts: "{{ query('nodesmith.kube.rollout', 'one_per_cluster') }}"
  gather_facts: false
  tasks:
    - name: Leave the request
      nodesmith.kube.rollout_stop:
        reason: "{{ stop_reason | default(omit, true) }}"
      register: stop_request

    - name: Result
      ansible.builtin.debug:
        msg: "{{ 'Asked to stop: ' ~ stop_request.holder if stop_request.holder else 'No rollout is running.' }}"
