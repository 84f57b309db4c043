---
- name: Check the host and its node
  hosts: worker-1
  gather_facts: false
  tasks:
    - name: Read the steps that ran
      ansible.builtin.command: cut -d' ' -f2 /var/tmp/marker/log
      changed_when: false
      register: log

    - name: Read the node
      nodesmith.kube.node_info:
        name: worker-1
      register: live

    - name: Expect each step once, and the node back in service
      ansible.builtin.assert:
        that:
          - log.stdout_lines == ['stage', 'main', 'handler', 'verify']
          - live.nodes[0].rollout.phase == 'done'
          - not live.nodes[0].cordoned
