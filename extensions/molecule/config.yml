---
# The lab provides the nodes: see docs/testing.md.
dependency:
  enabled: false
prerun: false
ansible:
  env:
    PATH: ${MOLECULE_PROJECT_DIRECTORY}/extensions/molecule/bin:${PATH}
  playbooks:
    destroy: ../destroy.yml
scenario:
  test_sequence: [syntax, converge, idempotence, verify, cleanup, destroy]
