---
# The account `rollout`: rolling out a role of your own, revert, stop, recover, node_label and node_drain. Apply read.yml first.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: rollout, namespace: nodesmith}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: nodesmith-rollout}
    rules:
      # Cordons, the journal, labels and taints.
      - apiGroups: [""]
        resources: [nodes]
        verbs: [patch]
      - apiGroups: [""]
        resources: [nodes, pods]
        verbs: [watch]
      - apiGroups: [""]
        resources: [pods/eviction]
        verbs: [create]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: nodesmith-rollout}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodesmith-rollout}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: nodesmith-rollout, namespace: kube-system}
    rules:
      # The lock. RBAC cannot limit `create` to a name.
      - apiGroups: [coordination.k8s.io]
        resources: [leases]
        verbs: [create]
      - apiGroups: [coordination.k8s.io]
        resources: [leases]
        resourceNames: [nodesmith-rollout]
        verbs: [patch]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: nodesmith-rollout, namespace: kube-system}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodesmith-rollout}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: nodesmith-rollout, namespace: kube-node-lease}
    rules:
      # The kubelets' heartbeats.
      - apiGroups: [coordination.k8s.io]
        resources: [leases]
        verbs: [get, list, watch]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: nodesmith-rollout, namespace: kube-node-lease}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodesmith-rollout}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: nodesmith-rollout, namespace: default}
    rules:
      # Kubernetes keeps a Node's Events here.
      - apiGroups: [""]
        resources: [events]
        verbs: [create]
      # The probe's traffic goes to this Service.
      - apiGroups: [""]
        resources: [services]
        resourceNames: [kubernetes]
        verbs: [get]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: nodesmith-rollout, namespace: default}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodesmith-rollout}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: nodesmith-rollout, namespace: nodesmith-history}
    rules:
      - apiGroups: [""]
        resources: [configmaps]
        verbs: [create, patch, delete]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: nodesmith-rollout, namespace: nodesmith-history}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodesmith-rollout}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}

  # Who may create pods can use their namespace's Secrets and accounts, so this one is empty and admits no privileged pod.
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: nodesmith-probe
      labels: {pod-security.kubernetes.io/enforce: restricted}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: nodesmith-rollout, namespace: nodesmith-probe}
    rules:
      # The checks' probe pods, Kata's, and rollout_probe_pod.
      - apiGroups: [""]
        resources: [pods]
        verbs: [get, create, delete]
      # The API server calls a probe and its kubelet.
      - apiGroups: [""]
        resources: [pods/proxy, pods/log]
        verbs: [get]
      - apiGroups: [""]
        resources: [events]
        verbs: [list]
      # A probe gives a policy the time to take hold.
      - apiGroups: [networking.k8s.io]
        resources: [networkpolicies]
        verbs: [list]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: nodesmith-rollout, namespace: nodesmith-probe}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodesmith-rollout}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}
