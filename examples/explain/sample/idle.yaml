# A large machine of a second pool runs one small pod.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: reports
spec:
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 10m}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints:
        - {key: dedicated, value: reports, effect: NoSchedule}
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
---
apiVersion: v1
kind: Node
metadata:
  name: reports-1
  creationTimestamp: "2025-01-01T00:00:00Z"
  labels:
    karpenter.k8s.aws/instance-family: m5
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/initialized: "true"
    karpenter.sh/nodepool: reports
    kubernetes.io/hostname: reports-1
    node.kubernetes.io/instance-type: m5.2xlarge
    topology.kubernetes.io/zone: us-east-1a
spec:
  taints:
    - {key: dedicated, value: reports, effect: NoSchedule}
status:
  allocatable: {cpu: 7910m, memory: 29317Mi, pods: "58"}
---
apiVersion: v1
kind: Pod
metadata: {name: weekly, namespace: reports}
spec:
  nodeName: reports-1
  nodeSelector: {karpenter.sh/nodepool: reports}
  tolerations:
    - {key: dedicated, value: reports, effect: NoSchedule}
  containers:
    - name: app
      image: example.com/weekly
      resources:
        requests: {cpu: "1", memory: 2Gi}
