apiVersion: v1
kind: Namespace
metadata:
  name: buying
  annotations:
    kubernetes.io/description: The pool allows m5, c5 and t3, in large and xlarge.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: buying}
spec:
  replicas: 4
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      nodeSelector: {karpenter.sh/nodepool: general}
      containers:
        - name: app
          image: example.com/api
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: builder, namespace: buying}
spec:
  replicas: 2
  selector:
    matchLabels: {app: builder}
  template:
    metadata:
      labels: {app: builder}
    spec:
      nodeSelector: {karpenter.sh/nodepool: general}
      containers:
        - name: app
          image: example.com/builder
          resources:
            requests: {cpu: "2", memory: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: crunch, namespace: buying}
spec:
  replicas: 1
  selector:
    matchLabels: {app: crunch}
  template:
    metadata:
      labels: {app: crunch}
    spec:
      nodeSelector: {karpenter.sh/nodepool: general}
      containers:
        - name: app
          image: example.com/crunch
          resources:
            requests: {cpu: "4", memory: 16Gi}
