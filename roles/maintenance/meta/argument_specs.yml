---
argument_specs:
  main:
    short_description: Take nodes out of service, or put them back
    description: Run it through the playbook C(nodesmith.kube.maintenance).
    author: The nodesmith.kube maintainers
    options:
      maintenance_state:
        description: Whether the nodes go out of service or come back in.
        type: str
        choices: [out, in]
        default: out
      maintenance_reason:
        description: Why they go out, in up to 200 characters. Whoever can read Nodes sees it.
        type: str
        default: ""
