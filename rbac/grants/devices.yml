---
# Akri's Configurations, and its Instances with their slots: for device_config, the devices playbooks and any drain.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: nodesmith-devices}
    rules:
      # Akri runs a Configuration's broker, so whoever may write one can run any pod.
      - apiGroups: [akri.sh]
        resources: [configurations]
        verbs: [create, patch, delete]
      - apiGroups: [akri.sh]
        resources: [instances]
        verbs: [patch, delete]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: nodesmith-devices}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodesmith-devices}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}
