---
- name: Put the good configuration back
  ansible.builtin.command:
    cmd: mv /etc/containerd/config.toml.good /etc/containerd/config.toml
    removes: /etc/containerd/config.toml.good

- name: Restart containerd
  ansible.builtin.systemd_service:
    name: containerd
    state: restarted
