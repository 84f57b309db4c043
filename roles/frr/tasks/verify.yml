---
- name: Wait for the BGP sessions that were up before
  become: true
  nodesmith.kube.frr_info:
    peers: "{{ frr_before.established | default([]) }}"
    wait: "{{ frr_wait_seconds | int or 60 }}"
  when: frr_state == "present"
