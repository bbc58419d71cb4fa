# All that the controller needs: it reads pods, nodes and namespaces, and writes Events.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubematch
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubematch
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubematch
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubematch
subjects:
  - kind: ServiceAccount
    name: kubematch
    namespace: kube-system
