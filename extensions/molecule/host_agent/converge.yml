---
- name: Give a node the agent and a layer-2 network
  hosts: worker-1
  gather_facts: false
  vars:
    frr_asn: 65000
    host_agent_underlay_interface: eth0
  pre_tasks:
    - name: Write the node's config
      nodesmith.kube.node_config:
        name: worker-1
        spec:
          layer2: [{id: 7, vni: 7007, mtu: 1400}]
  roles:
    # Before FRR, the harder order: the agent's sandbox has to pick up FRR's folders.
    - nodesmith.kube.host_agent
    - nodesmith.kube.frr
    - role: nodesmith.kube.host_agent
      host_agent_apply: true
