---
# The entry point is not `main`, for which Ansible would add a task that validates arguments.
argument_specs:
  private:
    short_description: Private; the tasks through which the playbook rollout talks to its engine
    description: Do not run this role. Import the playbook C(nodesmith.kube.rollout) instead.
    author: The nodesmith.kube maintainers
    options: {}
