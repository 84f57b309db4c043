---
# Optional, for any rollout: see docs/explanation/neighbours.md. Without it a run warns where it would need it.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: nodesmith-neighbours}
    rules:
      # kured's lock.
      - apiGroups: [apps]
        resources: [daemonsets]
        verbs: [get]
      # To tell the volumes of pods that stay from those that a drain waits for.
      - apiGroups: [""]
        resources: [persistentvolumeclaims, persistentvolumes]
        verbs: [get]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: nodesmith-neighbours}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodesmith-neighbours}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}
