apiVersion: v1
kind: Namespace
metadata:
  name: guarded
  annotations:
    kubernetes.io/description: A LimitRange refuses a pod on three counts at once.
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds, namespace: guarded}
spec:
  limits:
    - type: Pod
      maxLimitRequestRatio: {memory: "2"}
    - type: Container
      defaultRequest: {memory: 100Mi}
      default: {memory: 200Mi}
      max: {memory: 500Mi}
      maxLimitRequestRatio: {memory: "4"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: spiky, namespace: guarded}
spec:
  replicas: 1
  selector:
    matchLabels: {app: spiky}
  template:
    metadata:
      labels: {app: spiky}
    spec:
      containers:
        - name: app
          image: example.com/spiky
          resources:
            requests: {memory: 100Mi}
            limits: {memory: 600Mi}
