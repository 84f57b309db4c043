---
- name: Install or remove FRR's package with apt
  become: true
  ansible.builtin.apt:
    name: frr
    state: "{{ _frr_package }}"
    update_cache: "{{ _frr_package == 'present' }}"
    purge: "{{ _frr_package == 'absent' }}"
  environment:
    NEEDRESTART_SUSPEND: "1"  # Ubuntu's apt would restart other services, on a node that is not drained
  when: __frr_found.package_manager == "apt" and not ansible_check_mode

- name: Install or remove FRR's package with dnf
  become: true
  ansible.builtin.dnf:
    name: frr
    state: "{{ _frr_package }}"
  when: __frr_found.package_manager == "dnf" and not ansible_check_mode
