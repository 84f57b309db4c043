---
# The event source nodesmith.kube.changes. Without this it lists these kinds every few seconds.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: nodesmith-events}
    rules:
      - apiGroups: [kataconfiguration.openshift.io]
        resources: [kataconfigs]
        verbs: [watch]
      - apiGroups: [network.schiff.telekom.de, network.t-caas.telekom.com]
        resources: [layer2networkconfigurations, nodeconfigs, nodenetworkconfigs, routingtables, vrfrouteconfigurations]
        verbs: [watch]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: nodesmith-events}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodesmith-events}
    subjects:
      - {kind: ServiceAccount, name: rollout, namespace: nodesmith}
