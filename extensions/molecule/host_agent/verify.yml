---
- name: Verify the agent
  hosts: worker-1
  gather_facts: false
  become: true
  tasks:
    - name: Read the agent's state
      nodesmith.kube.host_agent_info:
      register: agent

    - name: Read FRR's
      nodesmith.kube.frr_info:
      register: frr

    - name: Expect a confirmed network that FRR knows
      ansible.builtin.assert:
        that:
          - agent.running and agent.hash != "" and agent.pending is none
          - k8s_network_status == "provisioned"
          - frr.vnis["7007"] == "L2"
