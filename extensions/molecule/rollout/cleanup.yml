---
- name: Remove the version file and the journal
  hosts: worker-1
  gather_facts: false
  tasks:
    - name: Remove the files
      ansible.builtin.file:
        path: /var/tmp/marker
        state: absent
      become: true

    - name: Remove the journal
      ansible.builtin.command: kubectl annotate node worker-1 nodesmith.kube/journal-
      changed_when: true
      delegate_to: localhost
      vars:
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
