---
- name: Verify FRR
  hosts: worker-1:worker-2
  gather_facts: false
  become: true
  tasks:
    - name: Ask FRR for its EVPN peers
      ansible.builtin.command: vtysh -c "show bgp l2vpn evpn summary json"
      changed_when: false
      register: summary

    - name: Expect one established session
      ansible.builtin.assert:
        that: (summary.stdout | from_json).peers.values() | map(attribute="state") == ["Established"]
