---
scenario:
  name: frr
