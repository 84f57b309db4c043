---
# For the presets of rollout_gates. Add the kinds that your own object gates name.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: nodesmith-gates}
    rules:
      - apiGroups: [ceph.rook.io]
        resources: [cephclusters]
        verbs: [list]
      - apiGroups: [longhorn.io]
        resources: [volumes]
        verbs: [list]
      - apiGroups: [postgresql.cnpg.io]
        resources: [clusters]
        verbs: [list]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: nodesmith-gates}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodesmith-gates}
    subjects:
      - {kind: ServiceAccount, name: reader, namespace: nodesmith}
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}
