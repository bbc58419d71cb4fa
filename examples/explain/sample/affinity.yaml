apiVersion: v1
kind: Namespace
metadata:
  name: affinity
  annotations:
    kubernetes.io/description: Two hosts are allowed, and a preference picks between them.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: frontend, namespace: affinity}
spec:
  replicas: 2
  selector:
    matchLabels: {app: frontend}
  template:
    metadata:
      labels: {app: frontend}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/hostname, operator: In, values: [node-a, node-b]}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              preference:
                matchExpressions:
                  - {key: cache, operator: In, values: [warm]}
      containers:
        - name: app
          image: example.com/frontend
          resources:
            requests: {cpu: 100m, memory: 256Mi}
