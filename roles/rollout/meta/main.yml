---
galaxy_info:
  author: The nodesmith.kube maintainers
  description: The steps of the rollout engine. Use it through the collection's playbooks.
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
