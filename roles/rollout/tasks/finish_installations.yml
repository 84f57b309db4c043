---
# For the roles that use apt. After a power cut in the middle of an installation it refuses all work.
- name: Let dpkg finish an interrupted installation
  become: true
  ansible.builtin.command:
    cmd: dpkg --configure --pending --force-confold
    removes: /var/lib/dpkg/updates/[0-9]*
  environment:
    DEBIAN_FRONTEND: noninteractive
    NEEDRESTART_SUSPEND: "1"
  failed_when: false  # while another apt is running, for which ours waits
