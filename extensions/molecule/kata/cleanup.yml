---
- name: Uninstall Kata
  hosts: worker-1
  gather_facts: false
  roles:
    - role: nodesmith.kube.kata
      kata_state: absent
  post_tasks:
    - name: Expect nothing to be left
      become: true
      ansible.builtin.shell: >-
        test ! -L /opt/kata -a ! -e /opt/kata-releases -a ! -e /var/lib/nodesmith/kata
        && ! grep kata /etc/containerd/config.toml && rm -f /run/kata-standin.log
      changed_when: false
