apiVersion: v1
kind: Namespace
metadata:
  name: defaults
  annotations:
    kubernetes.io/description: A LimitRange fills in the memory that a container leaves out.
---
apiVersion: v1
kind: LimitRange
metadata: {name: memory, namespace: defaults}
spec:
  limits:
    - type: Container
      defaultRequest: {memory: 128Mi}
      default: {memory: 256Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: bare, namespace: defaults}
spec:
  nodeSelector: {kubernetes.io/hostname: node-a}
  containers:
    - name: app
      image: example.com/bare
---
apiVersion: v1
kind: Pod
metadata: {name: limit-only, namespace: defaults}
spec:
  nodeSelector: {kubernetes.io/hostname: node-a}
  containers:
    - name: app
      image: example.com/limit-only
      resources:
        limits: {memory: 500Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: request-only, namespace: defaults}
spec:
  nodeSelector: {kubernetes.io/hostname: node-a}
  containers:
    - name: app
      image: example.com/request-only
      resources:
        requests: {memory: 150Mi}
