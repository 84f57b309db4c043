---
# The lab provides the nodes: python -m lab run -- molecule test --all
dependency:
  enabled: false
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${ANSIBLE_INVENTORY}
  env:
    ANSIBLE_COLLECTIONS_PATH: ${ANSIBLE_COLLECTIONS_PATH}
scenario:
  test_sequence: [syntax, converge, idempotence, verify, cleanup]
