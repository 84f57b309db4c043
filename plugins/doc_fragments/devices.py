class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  dead_nodes:
    description:
      - Nodes to treat as dead although their Node exists. A node whose Node is gone needs no naming, unless its
        finalizer was restored from a backup. A Ready node is refused.
    type: list
    elements: str
    default: []
"""

    RESTART = r"""
options:
  restart_agents:
    description:
      - Also evict Akri's agent pods on the nodes of each Instance in which a slot was freed.
      - Needed only if an agent missed the moment in which the slot was blank, and still offers too few.
    type: bool
    default: false
"""
