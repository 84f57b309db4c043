---
argument_specs:
  main:
    short_description: Join spare hosts to a kubeadm cluster, keep them at a template, and reset them
    description:
      - Run it through the playbook C(nodesmith.kube.workers). It does not work in a plain play.
    options:
      worker_pools:
        description:
          - The pools, each with C(name), C(replicas), C(hosts) (a host pattern) and perhaps C(template), which has
            C(labels), C(taints) and C(kubelet). The same for all hosts.
        type: raw
        default: []
      worker_join_batch:
        description: >-
          How many hosts join at once. A failed join ends the run after its batch.
        type: raw
        default: 5
      worker_approved:
        description: Whether a pool may claim this host, and so in the end reset it.
        type: raw
        default: false
      worker_hold:
        description: A reason, or V(true), to keep this host from being claimed. A held worker is the first to go.
        type: raw
        default: ""
      worker_node_ip:
        description: The Node's address, or one of each IP family. Empty leaves the choice to the kubelet.
        type: raw
        default: ""
      worker_cri_socket:
        description: >-
          The container runtime's socket. Empty takes the only one of containerd, CRI-O and cri-dockerd.
        type: raw
        default: ""
      worker_packages:
        description: >-
          Packages to install from the host's own repositories before a new join, as apt or dnf takes them, such as
          C(kubelet=1.34.3-1.1).
        type: raw
        default: []
      worker_open_ports:
        description: >-
          Ports to open to every source if firewalld or ufw is active. They are closed again at the reset. Add those of
          your pod network.
        type: raw
        default: [10250/tcp, 10256/tcp, 30000-32767/tcp, 30000-32767/udp]
      worker_ignore_preflight_errors:
        description: Checks of kubeadm's own preflight that may fail, such as SystemVerification.
        type: raw
        default: []
      worker_timeout:
        description: Seconds for a kubelet to start, for its Node to register, and for that to be Ready.
        type: raw
        default: 300
