class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  name:
    description: An Agent's name, its host name or one of its MAC addresses; or a list of them.
    type: list
    elements: str
  namespace:
    description: Where to look. By default in all namespaces.
    type: str
    default: ""
  label_selector:
    description: The Agents that match this selector, as C(kubectl -l) takes it.
    type: str
"""
