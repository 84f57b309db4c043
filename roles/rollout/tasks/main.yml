---
- name: Take the steps of one play
  block:
    - name: Take the steps
      ansible.builtin.import_tasks: "{{ _rollout_part }}.yml"
  rescue:
    # Ansible drops the statistics of a task that failed.
    - name: Publish the report
      ansible.builtin.set_stats:
        data: "{{ ansible_failed_result.ansible_stats.data }}"
        aggregate: false
      when: ansible_failed_result.ansible_stats is defined
      run_once: true

    - name: Fail the rollout
      ansible.builtin.fail:
        msg: "{{ ansible_failed_result.msg }}"
      run_once: true
