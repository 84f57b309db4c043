---
# Described in meta/argument_specs.yml.
yurthub_pool: ""
yurthub_state: present
yurthub_mode: auto
yurthub_version: ""
yurthub_checksums: {}
yurthub_source: https://github.com/openyurtio/openyurt/releases/download/{version}/{file}
yurthub_fetch_on: controller
yurthub_cache_dir: ~/.cache/nodesmith/archives
yurthub_bootstrap_mode: kubeletcertificate
yurthub_token: ""
yurthub_api_servers: []
yurthub_namespace: kube-system
yurthub_dummy_interface: true
yurthub_pod_ranges: []
yurthub_extra_args: []
yurthub_prepare_cluster: false
yurthub_approve_certificates: false
yurthub_allow_control_plane: false
yurthub_adopt: false
yurthub_timeout: 180
yurthub_delegate_timeout: 900
