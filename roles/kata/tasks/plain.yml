---
# The role without the rollout: every host of the play at once, and no drain.
- name: Read what the cluster has  # noqa: run-once[task]
  nodesmith.kube.kata_cluster:
    step: load
    settings: "{{ _kata_settings }}"
    plain: true
  register: kata_wanted
  run_once: true
  when: _kata_in_cluster

- name: Inspect
  ansible.builtin.import_tasks: inspect.yml

- name: Say what would change
  ansible.builtin.debug:
    msg: "{{ kata_change.summary }}"
  changed_when: true
  when: kata_change.needed and ansible_check_mode

- name: Stage
  ansible.builtin.import_tasks: stage.yml
  when: kata_change.needed and not ansible_check_mode

- name: Change the host, or leave it as it was
  when: kata_change.needed and not ansible_check_mode
  block:
    - name: Apply
      ansible.builtin.import_tasks: apply.yml

    - name: Verify
      ansible.builtin.import_tasks: verify.yml
  rescue:
    - name: Roll back
      ansible.builtin.import_tasks: rollback.yml

    - name: Fail with the first cause
      ansible.builtin.fail:
        msg: "{{ ansible_failed_result.msg }} The change was rolled back."

- name: Commit
  ansible.builtin.import_tasks: commit.yml
  when: kata_change.needed and not ansible_check_mode

- name: Publish  # noqa: run-once[task]
  ansible.builtin.import_tasks: publish.yml
  run_once: true
  when: _kata_in_cluster
