---
_rollout_flows: "{{ _rollout_play | default('') == 'apply' and _rollout_step.flows }}"
