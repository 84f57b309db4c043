---
# The job templates and the workflow. `account` is the Kubernetes credential: reader or rollout, as in rbac/.
limit_questions: &limit_questions
  - question_name: Workers that may be unavailable at once
    question_description: A number or a percentage
    variable: rollout_max_unavailable
    type: text
    default: 10%
    required: true
  - question_name: Seconds that a batch must stay healthy
    variable: rollout_soak_seconds
    type: multiplechoice
    choices: ["0", "30", "300"]
    default: "30"
    required: true
  - question_name: Do nodes that are offline already count against the limit?
    variable: rollout_count_offline
    type: multiplechoice
    choices: ["yes", "no"]
    default: "yes"
    required: true
  - question_name: Start no batch after
    question_description: A span from each job's start (90m), or a time (2027-01-31T04:30:00Z)
    variable: rollout_deadline
    type: text
    required: false

job_templates:
  - {name: Nodes - plan, playbook: site.yml, account: reader, job_type: check}
  - {name: Nodes - canary, playbook: approved.yml, account: rollout, extra_vars: {rollout_max_batches: 1}}
  - {name: Nodes - rest, playbook: approved.yml, account: rollout}
  - {name: Nodes - roll out without approval, playbook: site.yml, account: rollout, questions: *limit_questions}
  - {name: Nodes - converge, playbook: site.yml, account: rollout, extra_vars: {rollout_unattended: true}, ask_limit: true}
  - {name: Nodes - status, playbook: status.yml, account: reader}
  - name: Nodes - stop
    playbook: stop.yml
    account: rollout
    questions:
      - {question_name: Reason for the report, variable: stop_reason, type: text, required: false}
  - name: Nodes - recover
    playbook: recover.yml
    account: rollout
    questions:
      - question_name: What to do
        question_description: Finish or roll back the stranded nodes, or take the whole open change back
        variable: rollout_recover
        type: multiplechoice
        choices: [finish, rollback, rollback_all]
        default: finish
        required: true

# Each step starts when the one before has succeeded, and on_failure after any job that has not.
# The workflow's survey reaches every job.
workflow:
  name: Nodes - roll out
  questions: *limit_questions
  on_failure: {identifier: status, template: Nodes - status}
  steps:
    - {identifier: plan, template: Nodes - plan}
    - {identifier: canary, template: Nodes - canary}
    - identifier: approval
      approval:
        name: Change the other nodes?
        description: Read the plan and the canary's report first.
        timeout: 86400
    - {identifier: rest, template: Nodes - rest}
