apiVersion: v1
kind: Namespace
metadata:
  name: taints
  annotations:
    kubernetes.io/description: The only node with an SSD has two taints.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tolerates-one, namespace: taints}
spec:
  replicas: 1
  selector:
    matchLabels: {app: tolerates-one}
  template:
    metadata:
      labels: {app: tolerates-one}
    spec:
      nodeSelector: {disk: ssd}
      tolerations:
        - {key: dedicated, value: storage, effect: NoSchedule}
      containers:
        - name: app
          image: example.com/tolerates-one
          resources:
            requests: {cpu: 500m}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tolerates-both, namespace: taints}
spec:
  replicas: 1
  selector:
    matchLabels: {app: tolerates-both}
  template:
    metadata:
      labels: {app: tolerates-both}
    spec:
      nodeSelector: {disk: ssd}
      tolerations:
        - {key: dedicated, value: storage, effect: NoSchedule}
        - {key: backup, operator: Exists, effect: NoSchedule}
      containers:
        - name: app
          image: example.com/tolerates-both
          resources:
            requests: {cpu: 500m}
