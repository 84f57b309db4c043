---
- name: Keep the cluster's hosts as the cluster wants them
  hosts: all
  sources:
    - nodesmith.kube.changes:
        catch_up: true
  rules:
    - name: Run kata
      condition: event.playbook == "kata"
      action:
        run_playbook:
          name: nodesmith.kube.kata
          extra_vars: {rollout_unattended: true}

    - name: Run network
      condition: event.playbook == "network"
      action:
        run_playbook:
          name: nodesmith.kube.network
          extra_vars: {rollout_unattended: true}

    - name: Run yurt
      condition: event.playbook == "yurt"
      action:
        run_playbook:
          name: nodesmith.kube.yurt
          extra_vars: {rollout_unattended: true}

    - name: Run site
      condition: event.playbook == "site"
      action:
        run_playbook:
          name: nodesmith.kube.site
          extra_vars: {rollout_unattended: true}
