apiVersion: v1
kind: Namespace
metadata:
  name: upgrade
  annotations:
    kubernetes.io/description: A PodDisruptionBudget keeps the only replica up, so its node cannot be drained. Try -sample -drain node-b.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: sessions, namespace: upgrade}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: sessions}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sessions, namespace: upgrade, uid: sessions}
spec:
  replicas: 1
  selector:
    matchLabels: {app: sessions}
  template:
    metadata:
      labels: {app: sessions}
    spec:
      containers:
        - {name: app, image: example.com/sessions}
---
apiVersion: v1
kind: Pod
metadata:
  name: sessions-5c8f6-a
  namespace: upgrade
  uid: sessions-a
  labels: {app: sessions, pod-template-hash: 5c8f6}
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: sessions-5c8f6, uid: sessions-5c8f6, controller: true}
spec:
  nodeName: node-b
  containers:
    - {name: app, image: example.com/sessions}
status: {phase: Running}
