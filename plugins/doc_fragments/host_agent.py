class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  settings:
    description:
      - What the spec refers to by name, under upstream's keys C(vrfConfig), C(vnimap) and C(skipVRFConfig).
      - Also C(underlayInterface), C(neighSuppression) and C(adopt), which are the role's variables of those names.
    type: dict
    default: {}
"""

    SERVICE = r"""
options:
  listen_tcp:
    description: Whether the agent also serves upstream's call on 127.0.0.1:50042, with no authentication.
    type: bool
    default: false
  check_interfaces:
    description: Interfaces that must be up for upstream's call to succeed.
    type: list
    elements: str
    default: []
"""
