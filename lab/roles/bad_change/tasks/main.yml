---
- name: Keep containerd's configuration
  ansible.builtin.copy:
    src: /etc/containerd/config.toml
    dest: /etc/containerd/config.toml.good
    remote_src: true
    force: false
    mode: preserve

- name: Make a typing mistake in it
  ansible.builtin.lineinfile:
    path: /etc/containerd/config.toml
    line: max_concurrent_downloads = ten

- name: Restart containerd
  ansible.builtin.systemd_service:
    name: containerd
    state: restarted
