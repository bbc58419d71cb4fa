apiVersion: v1
kind: Namespace
metadata:
  name: volumes
  annotations:
    kubernetes.io/description: One disk is in a zone without nodes, and one PersistentVolumeClaim names no StorageClass where there is no default.
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: ebs.csi.aws.com}
spec: {attachRequired: true}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: node-a}
spec:
  drivers:
    - {name: ebs.csi.aws.com, nodeID: i-a, topologyKeys: [topology.kubernetes.io/zone]}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: node-b}
spec:
  drivers:
    - {name: ebs.csi.aws.com, nodeID: i-b, topologyKeys: [topology.kubernetes.io/zone]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: wiki-disk}
spec:
  capacity: {storage: 20Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: gp3
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-wiki}
  claimRef: {namespace: volumes, name: wiki}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1c]}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: wiki
  namespace: volumes
  uid: wiki-claim
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: gp3
  volumeName: wiki-disk
  resources:
    requests: {storage: 20Gi}
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata: {name: wiki, namespace: volumes}
spec:
  containers:
    - name: app
      image: example.com/wiki
      resources:
        requests: {cpu: 250m}
  volumes:
    - name: pages
      persistentVolumeClaim: {claimName: wiki}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: search, namespace: volumes}
spec:
  replicas: 1
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
        - {name: app, image: example.com/search}
  volumeClaimTemplates:
    - metadata: {name: index}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
