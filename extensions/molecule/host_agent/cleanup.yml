---
- name: Remove the agent and FRR
  hosts: worker-1
  gather_facts: false
  become: true
  vars:
    frr_state: absent
    host_agent_state: absent
  tasks:
    - name: Remove the agent
      ansible.builtin.import_role:
        name: nodesmith.kube.host_agent
        tasks_from: install.yml

    - name: Remove FRR
      ansible.builtin.import_role:
        name: nodesmith.kube.frr

    - name: Expect nothing to be left
      ansible.builtin.command: test ! -e /sys/class/net/l2.7 -a ! -e /var/lib/nodesmith/agent -a ! -e /run/nodesmith-agent
      changed_when: false
