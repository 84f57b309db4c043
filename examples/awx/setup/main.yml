---
# Run it once from your own machine, with the collection awx.awx, CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN.
- name: Create the project, its inventory, the job templates and the workflow in AWX
  hosts: localhost
  gather_facts: false
  vars:
    # These exist in AWX already.
    organization: Default
    execution_environment: nodesmith-ee
    ssh_credential: nodes-ssh
    kubernetes_credentials: {reader: nodesmith-reader, rollout: nodesmith-rollout}
  vars_files: [templates.yml]
  tasks:
    - name: Create the project
      awx.awx.project:
        name: Nodes
        organization: "{{ organization }}"
        scm_type: git
        scm_url: "{{ project_url | mandatory('Pass -e project_url=, the git URL of your copy of this folder.') }}"
        scm_update_on_launch: true
        default_environment: "{{ execution_environment }}"

    - name: Create the inventory
      awx.awx.inventory:
        name: Nodes
        organization: "{{ organization }}"

    - name: Fill it from the cluster before every job
      awx.awx.inventory_source:
        name: Cluster
        organization: "{{ organization }}"
        inventory: Nodes
        source: scm
        source_project: Nodes
        source_path: inventory/nodesmith.yml
        credential: "{{ kubernetes_credentials.reader }}"
        execution_environment: "{{ execution_environment }}"
        overwrite: true
        overwrite_vars: true
        update_on_launch: true
        update_cache_timeout: 0

    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        organization: "{{ organization }}"
        project: Nodes
        inventory: Nodes
        playbook: "{{ item.playbook }}"
        job_type: "{{ item.job_type | default('run') }}"
        diff_mode: true
        job_slice_count: 1
        credentials: ["{{ ssh_credential }}", "{{ kubernetes_credentials[item.account] }}"]
        extra_vars: "{{ item.extra_vars | default({}) }}"
        ask_limit_on_launch: "{{ item.ask_limit | default(false) }}"
        survey_enabled: "{{ 'questions' in item }}"
        survey_spec: "{{ {'name': '', 'description': '', 'spec': item.questions} if 'questions' in item else omit }}"
      loop: "{{ job_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create the workflow
      awx.awx.workflow_job_template:
        name: "{{ workflow.name }}"
        organization: "{{ organization }}"
        survey_enabled: true
        survey_spec: {name: "", description: "", spec: "{{ workflow.questions }}"}

    - name: Create its steps
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ workflow.name }}"
        organization: "{{ organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ item.template | default(omit) }}"
        approval_node: "{{ item.approval | default(omit) }}"
      loop: "{{ workflow.steps + [workflow.on_failure] }}"
      loop_control:
        label: "{{ item.identifier }}"

    # The module fails if it is given an approval and its edges at once.
    - name: Link the steps
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ workflow.name }}"
        organization: "{{ organization }}"
        identifier: "{{ item.identifier }}"
        success_nodes: "{{ [] if ansible_loop.last else [ansible_loop.nextitem.identifier] }}"
        failure_nodes: "{{ [workflow.on_failure.identifier] if 'template' in item else [] }}"
      loop: "{{ workflow.steps }}"
      loop_control:
        extended: true
        label: "{{ item.identifier }}"
