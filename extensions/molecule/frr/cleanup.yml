---
- name: Remove FRR
  hosts: worker-1:worker-2
  gather_facts: false
  roles:
    - role: nodesmith.kube.frr
      frr_state: absent
  post_tasks:
    - name: Expect nothing to be left
      become: true
      ansible.builtin.command: test ! -e /etc/frr -a ! -e /usr/bin/vtysh -a ! -e /var/lib/nodesmith/frr
      changed_when: false
