---
- name: Have AWX keep the cluster's hosts as the cluster wants them
  hosts: all
  sources:
    - nodesmith.kube.changes:
        catch_up: true
  rules:
    - name: Launch the template of examples/awx
      condition: event.playbook is defined
      action:
        run_job_template:
          name: Nodes - converge
          organization: Default
