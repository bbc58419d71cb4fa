# The cluster that the stories share: two plain nodes, a tainted one, and two pools.
apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels: {kubernetes.io/hostname: node-a, topology.kubernetes.io/zone: us-east-1a}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  labels: {kubernetes.io/hostname: node-b, topology.kubernetes.io/zone: us-east-1b, cache: warm}
status:
  allocatable: {cpu: "2", memory: 4Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-ssd
  labels: {kubernetes.io/hostname: node-ssd, topology.kubernetes.io/zone: us-east-1a, disk: ssd}
spec:
  taints:
    - {key: dedicated, value: storage, effect: NoSchedule}
    - {key: backup, value: nightly, effect: NoSchedule}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  limits: {cpu: "100", memory: 200Gi}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m5, c5, t3]}
        - {key: karpenter.k8s.aws/instance-size, operator: In, values: [large, xlarge]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
