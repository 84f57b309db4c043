---
- name: Check what the probe pods were started with
  hosts: worker-1
  gather_facts: false
  tasks:
    - name: Read the stand-in shim's log
      ansible.builtin.command: cat /run/kata-standin.log
      changed_when: false
      register: log

    - name: Read the node
      nodesmith.kube.kata_config_info:
      register: kata

    - name: Expect both shims, each with its own settings
      vars:
        go: "{{ log.stdout_lines | first | from_json }}"
        rust: "{{ log.stdout_lines | last | from_json }}"
      ansible.builtin.assert:
        that:
          - go.settings[1].hypervisor.qemu.default_memory == 4096
          - "'/runtime-rs/' not in go.shim"
          - "'/runtime-rs/' in rust.shim"
          - rust.settings | length == 1
          - kata.versions['worker-1'] == '4.1.0'
          - k8s_labels['katacontainers.io/kata-runtime'] == 'true'
