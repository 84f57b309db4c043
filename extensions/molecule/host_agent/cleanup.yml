---
- name: Remove the agent and FRR
  hosts: worker-1
  gather_facts: false
  roles:
    - role: nodesmith.kube.host_agent
      host_agent_state: absent
    - role: nodesmith.kube.frr
      frr_state: absent
  post_tasks:
    - name: Expect nothing to be left
      become: true
      ansible.builtin.command: test ! -e /sys/class/net/l2.7 -a ! -e /var/lib/nodesmith/agent -a ! -e /run/nodesmith-agent
      changed_when: false

    - name: Remove the network's kinds
      ansible.builtin.command:
        argv: [kubectl, delete, crd, --ignore-not-found, "{{ item }}.network.schiff.telekom.de"]
      loop: [nodeconfigs, layer2networkconfigurations, vrfrouteconfigurations, routingtables]
      changed_when: true
      delegate_to: localhost
      environment:
        KUBECONFIG: "{{ lookup('ansible.builtin.env', 'ADMIN_KUBECONFIG') }}"
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
