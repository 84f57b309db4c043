---
_frr_wait_timeout: "{{ frr_wait_timeout | nodesmith.kube.typed('frr_wait_timeout', 0) }}"
# A user's component that includes this role does not commit for it, so there a change is final at once.
_frr_open_change: "{{ rollout_component if rollout_component.name | default('') == 'frr' else {} }}"
_frr_before: "{{ (rollout_component | default(frr_change)).before }}"
