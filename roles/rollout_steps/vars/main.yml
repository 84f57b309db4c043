---
# A question that has failed, as after the engine's death, leaves no answer. Each host then acts for itself.
_rollout_flows: "{{ _rollout_play | default('') == 'apply' and _rollout_step.flows | default(true) }}"
