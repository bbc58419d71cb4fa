apiVersion: v1
kind: Namespace
metadata:
  name: priority
  annotations:
    kubernetes.io/description: An urgent pod would evict the one that no PodDisruptionBudget protects, and a quota caps the replicas.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ledger, namespace: priority}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: ledger}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: priority}
spec:
  hard: {pods: "5"}
---
apiVersion: v1
kind: Pod
metadata: {name: reindex, namespace: priority}
spec:
  nodeName: node-a
  containers:
    - name: app
      image: example.com/reindex
      resources:
        requests: {cpu: 1500m}
---
apiVersion: v1
kind: Pod
metadata: {name: ledger, namespace: priority, labels: {app: ledger}}
spec:
  nodeName: node-a
  containers:
    - name: app
      image: example.com/ledger
      resources:
        requests: {cpu: 1500m}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: priority}
spec:
  replicas: 1
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      priorityClassName: urgent
      nodeSelector: {kubernetes.io/hostname: node-a}
      containers:
        - name: app
          image: example.com/checkout
          resources:
            requests: {cpu: "2"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer, namespace: priority}
spec:
  replicas: 4
  selector:
    matchLabels: {app: mailer}
  template:
    metadata:
      labels: {app: mailer}
    spec:
      containers:
        - name: app
          image: example.com/mailer
          resources:
            requests: {cpu: 100m}
