apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: operator
rules:
  - apiGroups: [example.com]
    resources: [inlines]
    verbs: [list, watch]
  - apiGroups: [example.com]
    resources: [flock]
    verbs: [list]
