---
- name: Give a node the agent and a layer-2 network
  hosts: worker-1
  gather_facts: false
  become: true
  vars:
    frr_asn: 65000
    host_agent_underlay_interface: eth0
  tasks:
    # Before FRR, the harder order: the agent's sandbox has to pick up FRR's folders.
    - name: Install the agent
      ansible.builtin.import_role:
        name: nodesmith.kube.host_agent
        tasks_from: install.yml

    - name: Install FRR
      ansible.builtin.import_role:
        name: nodesmith.kube.frr

    - name: Apply and confirm the network
      nodesmith.kube.host_agent:
        state: "{{ item }}"
        hash: molecule
        spec:
          layer2: [{id: 7, vni: 7007, mtu: 1400}]
        settings: {underlayInterface: eth0}
      loop: [applied, confirmed]
