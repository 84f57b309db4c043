---
# Molecule remembers a created host for longer than a lab lives, and only `destroy` makes it forget.
scenario:
  test_sequence: [destroy, syntax, create, converge, idempotence, verify, destroy]
ansible:
  playbooks:
    destroy: destroy.yml
