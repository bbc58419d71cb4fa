apiVersion: v1
kind: Namespace
metadata:
  name: devices
  annotations:
    kubernetes.io/description: The GPU node has one small card and one large, and a job claims two large ones.
---
apiVersion: v1
kind: Node
metadata:
  name: node-gpu
  labels: {kubernetes.io/hostname: node-gpu, topology.kubernetes.io/zone: us-east-1a}
spec:
  taints:
    - {key: dedicated, value: gpu, effect: NoSchedule}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec:
  selectors:
    - cel: {expression: device.driver == "gpu.example.com"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: node-gpu}
spec:
  driver: gpu.example.com
  nodeName: node-gpu
  pool: {name: node-gpu, generation: 1, resourceSliceCount: 1}
  devices:
    - name: gpu-0
      capacity:
        memory: {value: 16Gi}
    - name: gpu-1
      capacity:
        memory: {value: 80Gi}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two-large, namespace: devices}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly:
            deviceClassName: gpu
            count: 2
            selectors:
              - cel: {expression: 'device.capacity["gpu.example.com"].memory.isGreaterThan(quantity("40Gi"))'}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: devices}
spec:
  template:
    spec:
      restartPolicy: Never
      tolerations:
        - {key: dedicated, value: gpu, effect: NoSchedule}
      resourceClaims:
        - {name: gpus, resourceClaimTemplateName: two-large}
      containers:
        - name: app
          image: example.com/train
          resources:
            claims:
              - {name: gpus}
