apiVersion: v1
kind: Namespace
metadata:
  name: rollout
  annotations:
    kubernetes.io/description: Each edge node has one gateway and takes no second, so a new image has nowhere to start.
---
apiVersion: v1
kind: Node
metadata:
  name: edge-1
  labels: {kubernetes.io/hostname: edge-1, topology.kubernetes.io/zone: us-east-1a, role: edge}
spec:
  taints:
    - {key: dedicated, value: edge, effect: NoSchedule}
status:
  allocatable: {cpu: "2", memory: 4Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: edge-2
  labels: {kubernetes.io/hostname: edge-2, topology.kubernetes.io/zone: us-east-1a, role: edge}
spec:
  taints:
    - {key: dedicated, value: edge, effect: NoSchedule}
status:
  allocatable: {cpu: "2", memory: 4Gi, pods: "110"}
---
# The Deployment and its pods, as dumped. An object with a UID is taken as stored.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: gateway, namespace: rollout, uid: gateway}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: gateway}
      template:
        metadata:
          labels: {app: gateway}
        spec: &spec
          nodeSelector: {role: edge}
          tolerations:
            - {key: dedicated, value: edge, effect: NoSchedule}
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {app: gateway}
          containers:
            - name: app
              image: example.com/gateway:1
              resources:
                requests: {cpu: 500m}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: gateway-7d4b9-a
      namespace: rollout
      uid: gateway-a
      labels: {app: gateway, pod-template-hash: 7d4b9}
      ownerReferences:
        - {apiVersion: apps/v1, kind: ReplicaSet, name: gateway-7d4b9, uid: gateway-7d4b9, controller: true}
    spec: {<<: *spec, nodeName: edge-1}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: gateway-7d4b9-b
      namespace: rollout
      uid: gateway-b
      labels: {app: gateway, pod-template-hash: 7d4b9}
      ownerReferences:
        - {apiVersion: apps/v1, kind: ReplicaSet, name: gateway-7d4b9, uid: gateway-7d4b9, controller: true}
    spec: {<<: *spec, nodeName: edge-2}
    status: {phase: Running}
---
# The manifest to apply, with a new image.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, namespace: rollout}
spec:
  replicas: 2
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      nodeSelector: {role: edge}
      tolerations:
        - {key: dedicated, value: edge, effect: NoSchedule}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: gateway}
      containers:
        - name: app
          image: example.com/gateway:2
          resources:
            requests: {cpu: 500m}
