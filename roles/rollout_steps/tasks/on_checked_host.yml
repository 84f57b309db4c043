---
# A file of its own, since each task would compile a templated check_mode anew on each host.
- name: Run the file in check mode, for the playbook drift
  ansible.builtin.import_tasks: on_host.yml
  check_mode: true
