apiVersion: v1
kind: Namespace
metadata:
  name: outage
  annotations:
    kubernetes.io/description: A queue keeps its data on one node's own disk, and so cannot move. Try -sample -lose disk=ssd.
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local-ssd}
spec:
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /mnt/ssd}
  claimRef: {namespace: outage, name: queue}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: disk, operator: In, values: [ssd]}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: queue
  namespace: outage
  uid: queue-claim
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: ""
  volumeName: local-ssd
  resources:
    requests: {storage: 100Gi}
status: {phase: Bound}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: queue, namespace: outage, uid: queue}
spec:
  replicas: 1
  selector:
    matchLabels: {app: queue}
  template:
    metadata:
      labels: {app: queue}
    spec:
      tolerations:
        - {key: dedicated, value: storage, effect: NoSchedule}
        - {key: backup, value: nightly, effect: NoSchedule}
      containers:
        - {name: app, image: example.com/queue}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: queue}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-6f7c8-a
  namespace: outage
  uid: queue-a
  labels: {app: queue, pod-template-hash: 6f7c8}
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: queue-6f7c8, uid: queue-6f7c8, controller: true}
spec:
  nodeName: node-ssd
  tolerations:
    - {key: dedicated, value: storage, effect: NoSchedule}
    - {key: backup, value: nightly, effect: NoSchedule}
  containers:
    - {name: app, image: example.com/queue}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: queue}
status: {phase: Running}
