---
scenario:
  name: host_agent
