---
argument_specs:
  main:
    short_description: Convert a node to an OpenYurt edge node, upgrade its hub, or revert it
    description:
      - A component of the rollout, driven by the node's pool label. It also works in a plain play, which drains nothing.
    options:
      yurthub_pool:
        description: The NodePool that this node is to be in. Empty follows the node's pool label.
        type: str
        default: ""
      yurthub_state:
        description: V(absent) reverts the node and removes its pool label, whatever O(yurthub_pool) says.
        type: str
        choices: [present, absent]
        default: present
      yurthub_mode:
        description: V(auto) is V(delegate) where yurt-manager's conversion controller runs, else V(host).
        type: str
        choices: [auto, host, delegate]
        default: auto
      yurthub_version:
        description: >-
          The release, v1.7.0 or later. Empty keeps the one that the host has.
        type: raw
        default: ""
      yurthub_checksums:
        description: The SHA-256 checksum of each file by its name, or the text of sha256sums.txt.
        type: raw
        default: {}
      yurthub_source:
        description: >-
          A URL or path of a folder, of an archive, or of a bare program whose name is in O(yurthub_checksums).
          {version}, {arch} and {file} are filled in.
        type: str
        default: https://github.com/openyurtio/openyurt/releases/download/{version}/{file}
      yurthub_fetch_on:
        description: Where O(yurthub_source) is read.
        type: str
        choices: [controller, host]
        default: controller
      yurthub_cache_dir:
        description: Where the control host keeps what it has fetched.
        type: str
        default: ~/.cache/nodesmith/archives
      yurthub_bootstrap_mode:
        description: Whether the hub uses kubelet's certificate, or asks for its own with a bootstrap token.
        type: str
        choices: [kubeletcertificate, token]
        default: kubeletcertificate
      yurthub_token:
        description: A bootstrap token. Empty creates one for each node, and deletes it once the hub is ready.
        type: str
        no_log: true
        default: ""
      yurthub_api_servers:
        description: The API servers' URLs. Empty takes the one in kubelet's kubeconfig.
        type: list
        elements: str
        default: []
      yurthub_namespace:
        description: OpenYurt's namespace.
        type: str
        default: kube-system
      yurthub_dummy_interface:
        description: >-
          Whether the hub makes the link at which pods reach it, 169.254.2.1. Without it, only pods on the host's
          network reach the API.
        type: bool
        default: true
      yurthub_pod_ranges:
        description: The ranges that firewalld is to let through to the hub. Empty takes the Node's podCIDRs.
        type: list
        elements: str
        default: []
      yurthub_extra_args:
        description: >-
          More flags for the hub, each as C(--name=value). Those that the role depends on are refused.
        type: list
        elements: str
        default: []
      yurthub_prepare_cluster:
        description: Create the NodePool CRD, the pool and the hub's RBAC where they are absent.
        type: bool
        default: false
      yurthub_approve_certificates:
        description: Approve the hub's certificate requests, if they are exactly this node's.
        type: bool
        default: false
      yurthub_allow_control_plane:
        description: >-
          Convert control-plane nodes too. A rollout also needs C(rollout_control_plane) for that.
        type: bool
        default: false
      yurthub_adopt:
        description: Take over, or revert, a hub that this role did not install, after backing it up.
        type: bool
        default: false
      yurthub_timeout:
        description: Seconds for each wait in host mode.
        type: int
        default: 180
      yurthub_delegate_timeout:
        description: Seconds for each round of the conversion controller.
        type: int
        default: 900
