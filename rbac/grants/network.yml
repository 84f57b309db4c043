---
# The playbook network: each node's generated config, and its status.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: nodesmith-network}
    rules:
      - apiGroups: [network.schiff.telekom.de, network.t-caas.telekom.com]
        resources: [nodeconfigs, nodenetworkconfigs]
        verbs: [create, patch]
      - apiGroups: [network.schiff.telekom.de, network.t-caas.telekom.com]
        resources: [nodeconfigs/status, nodenetworkconfigs/status]
        verbs: [patch]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: nodesmith-network}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodesmith-network}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}
