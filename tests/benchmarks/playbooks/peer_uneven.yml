---
# A rolling change as teams write it by hand: a canary, then as many nodes at a time as may be out.
- name: Change the nodes
  hosts: k8s_workers
  serial: [1, 4]
  max_fail_percentage: 0
  gather_facts: false
  tasks:
    - name: Drain the node
      ansible.builtin.command: "{{ kubectl }} drain --ignore-daemonsets {{ inventory_hostname }}"
      delegate_to: localhost
      changed_when: true

    - name: Change it
      ansible.builtin.import_role:
        name: uneven

    - name: Uncordon the node
      ansible.builtin.command: "{{ kubectl }} uncordon {{ inventory_hostname }}"
      delegate_to: localhost
      changed_when: true

    - name: Let the batch soak
      ansible.builtin.pause:
        seconds: "{{ rollout_soak_seconds }}"
