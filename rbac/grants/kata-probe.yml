---
# Kata's probe pods and rollout_probe_pod. Give them the namespace nodesmith-probe.
# Who may create pods can use their namespace's Secrets and accounts, so this one is empty and admits no privileged pod.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: nodesmith-probe
      labels: {pod-security.kubernetes.io/enforce: restricted}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: nodesmith-kata-probe, namespace: nodesmith-probe}
    rules:
      - apiGroups: [""]
        resources: [pods]
        verbs: [get, create, delete]
      - apiGroups: [""]
        resources: [events]
        verbs: [list]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: nodesmith-kata-probe, namespace: nodesmith-probe}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodesmith-kata-probe}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}
