---
# Described in meta/argument_specs.yml.
worker_pools: []
worker_join_batch: 5
worker_approved: false
worker_hold: ""
worker_node_ip: ""
worker_cri_socket: ""
worker_packages: []
worker_open_ports: [10250/tcp, 10256/tcp, 30000-32767/tcp, 30000-32767/udp]
worker_ignore_preflight_errors: []
worker_timeout: 300
