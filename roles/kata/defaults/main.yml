---
# Described in meta/argument_specs.yml.
kata_state: present
kata_version: ""
kata_shims: []
kata_checksums: {}
kata_source: https://github.com/kata-containers/kata-containers/releases/download/{version}/{file}
kata_fetch_on: controller
kata_cache_dir: ~/.cache/nodesmith/archives
kata_overrides: {}
kata_tolerations: []
kata_allow_downgrade: false
kata_adopt: false
kata_check_virtualization: true
kata_min_free_mb: 10240
kata_distribution: auto
kata_runtime_config: ""
kata_runtime_socket: ""
kata_timeout: 120
kata_probe_image: ""
kata_probe_command: []
kata_probe_namespace: default
kata_operator: auto
kata_register: true
