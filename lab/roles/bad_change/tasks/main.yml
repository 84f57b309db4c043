---
- name: Make a typing mistake in containerd's configuration
  ansible.builtin.lineinfile:
    path: /etc/containerd/config.toml
    line: max_concurrent_downloads = ten

- name: Restart containerd
  ansible.builtin.systemd_service:
    name: containerd
    state: restarted
