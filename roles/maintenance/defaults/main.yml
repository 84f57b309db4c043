---
maintenance_state: out
maintenance_reason: ""
