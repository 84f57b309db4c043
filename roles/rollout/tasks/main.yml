---
- name: Take the steps of one play
  block:
    - name: Take the steps
      ansible.builtin.import_tasks: "{{ _rollout_part | default('refuse') }}.yml"
  rescue:
    # Ansible drops the statistics of a task that failed.
    - name: Publish the report
      ansible.builtin.set_stats:
        data: "{{ ansible_failed_result.ansible_stats.data }}"
        aggregate: false
      when: ansible_failed_result.ansible_stats is defined
      run_once: true

    # While the run is open, only the bystanders of a component's failed run_once task get here. The engine sees them go.
    - name: Fail the rollout
      ansible.builtin.fail:
        msg: "{{ ansible_failed_result.msg | default('A task with run_once failed on another host.') }}"
      run_once: "{{ not lookup('nodesmith.kube.rollout', 'open') }}"
