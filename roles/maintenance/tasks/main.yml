---
# The host stays as it is. The rollout writes the record together with the cordon.
[]
