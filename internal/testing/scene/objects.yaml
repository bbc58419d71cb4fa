# Objects as an API server stores them. The Go code beside this file varies their names, sizes and rules.

# A node that Karpenter launched on EC2. It also gets the labels of its type and zone, and 30 images.
node:
  metadata:
    creationTimestamp: &born "2026-03-01T00:00:00Z"
    resourceVersion: "81234567"
    annotations:
      node.alpha.kubernetes.io/ttl: "0"
      volumes.kubernetes.io/controller-managed-attach-detach: "true"
    labels:
      beta.kubernetes.io/arch: amd64
      beta.kubernetes.io/os: linux
      example.com/cluster: shop-prod
      example.com/cost-centre: cc-4410
      failure-domain.beta.kubernetes.io/region: eu-west-1
      karpenter.k8s.aws/ec2nodeclass: default
      karpenter.k8s.aws/instance-cpu-manufacturer: intel
      karpenter.k8s.aws/instance-encryption-in-transit-supported: "true"
      karpenter.k8s.aws/instance-hypervisor: nitro
      karpenter.sh/initialized: "true"
      karpenter.sh/nodepool: general
      karpenter.sh/registered: "true"
      kubernetes.io/arch: amd64
      kubernetes.io/os: linux
      topology.kubernetes.io/region: eu-west-1
    managedFields:
      - {manager: karpenter, operation: Update, apiVersion: v1, time: *born, fieldsType: FieldsV1, fieldsV1: {"f:metadata":{"f:annotations":{"f:node.alpha.kubernetes.io/ttl":{},"f:volumes.kubernetes.io/controller-managed-attach-detach":{}},"f:labels":{"f:beta.kubernetes.io/arch":{},"f:beta.kubernetes.io/os":{},"f:example.com/cluster":{},"f:example.com/cost-centre":{},"f:failure-domain.beta.kubernetes.io/region":{},"f:karpenter.k8s.aws/ec2nodeclass":{},"f:karpenter.k8s.aws/instance-cpu-manufacturer":{},"f:karpenter.k8s.aws/instance-encryption-in-transit-supported":{},"f:karpenter.k8s.aws/instance-hypervisor":{},"f:karpenter.sh/initialized":{},"f:karpenter.sh/nodepool":{},"f:karpenter.sh/registered":{},"f:kubernetes.io/arch":{},"f:kubernetes.io/os":{},"f:topology.kubernetes.io/region":{}}}}}
      - {manager: kubelet, operation: Update, apiVersion: v1, time: *born, fieldsType: FieldsV1, fieldsV1: {"f:status":{"f:allocatable":{"f:ephemeral-storage":{},"f:hugepages-1Gi":{},"f:hugepages-2Mi":{},"f:pods":{},"f:vpc.amazonaws.com/pod-eni":{}},"f:conditions":{"k:{\"type\":\"MemoryPressure\"}":{".":{},"f:type":{},"f:status":{},"f:reason":{},"f:lastHeartbeatTime":{},"f:lastTransitionTime":{}},"k:{\"type\":\"DiskPressure\"}":{".":{},"f:type":{},"f:status":{},"f:reason":{},"f:lastHeartbeatTime":{},"f:lastTransitionTime":{}},"k:{\"type\":\"PIDPressure\"}":{".":{},"f:type":{},"f:status":{},"f:reason":{},"f:lastHeartbeatTime":{},"f:lastTransitionTime":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:type":{},"f:status":{},"f:reason":{},"f:lastHeartbeatTime":{},"f:lastTransitionTime":{}}},"f:nodeInfo":{"f:architecture":{},"f:kubeletVersion":{},"f:operatingSystem":{}}}}}
  status:
    allocatable: {ephemeral-storage: "95491281146", hugepages-1Gi: "0", hugepages-2Mi: "0", pods: "110", vpc.amazonaws.com/pod-eni: "38"}
    conditions:
      - {type: MemoryPressure, status: "False", reason: KubeletHasSufficientMemory, lastHeartbeatTime: *born, lastTransitionTime: *born}
      - {type: DiskPressure, status: "False", reason: KubeletHasNoDiskPressure, lastHeartbeatTime: *born, lastTransitionTime: *born}
      - {type: PIDPressure, status: "False", reason: KubeletHasSufficientPID, lastHeartbeatTime: *born, lastTransitionTime: *born}
      - {type: Ready, status: "True", reason: KubeletReady, lastHeartbeatTime: *born, lastTransitionTime: *born}
    nodeInfo: {architecture: amd64, kubeletVersion: v1.34.2, operatingSystem: linux}

# A running replica in a service mesh. It also gets five labels that name its app, and its containers' statuses.
pod:
  metadata:
    creationTimestamp: *born
    resourceVersion: "81234567"
    annotations:
      checksum/config: 9f2b6c1d0e8a47f3b5c9d2e1a6f48073c1b5e9d7a2f6048c3e7b1d5a9f2c6e08
      prometheus.io/scrape: "true"
    labels:
      app.kubernetes.io/component: api
      app.kubernetes.io/managed-by: Helm
      app.kubernetes.io/version: 2.14.1
      example.com/env: prod
      helm.sh/chart: service-1.4.0
      mesh.example.com/tls: strict
    managedFields:
      - {manager: kube-controller-manager, operation: Update, apiVersion: v1, time: *born, fieldsType: FieldsV1, fieldsV1: {"f:metadata":{"f:annotations":{"f:checksum/config":{},"f:prometheus.io/scrape":{}},"f:labels":{"f:app.kubernetes.io/component":{},"f:app.kubernetes.io/managed-by":{},"f:app.kubernetes.io/version":{},"f:example.com/env":{},"f:helm.sh/chart":{},"f:mesh.example.com/tls":{}}},"f:spec":{"f:containers":{"k:{\"name\":\"app\"}":{".":{},"f:imagePullPolicy":{},"f:terminationMessagePath":{},"f:terminationMessagePolicy":{},"f:securityContext":{"f:runAsNonRoot":{},"f:allowPrivilegeEscalation":{},"f:capabilities":{"f:drop":{}}},"f:volumeMounts":{"k:{\"mountPath\":\"/etc/app\"}":{".":{},"f:name":{},"f:mountPath":{}},"k:{\"mountPath\":\"/tmp\"}":{".":{},"f:name":{},"f:mountPath":{}},"k:{\"mountPath\":\"/var/run/token\"}":{".":{},"f:name":{},"f:mountPath":{},"f:readOnly":{}}},"f:name":{},"f:image":{},"f:resources":{"f:requests":{"f:cpu":{},"f:memory":{}},"f:limits":{"f:memory":{}}},"f:ports":{"k:{\"name\":\"http\"}":{".":{},"f:name":{},"f:containerPort":{},"f:protocol":{}}},"f:readinessProbe":{"f:httpGet":{"f:path":{},"f:port":{},"f:scheme":{}},"f:timeoutSeconds":{},"f:periodSeconds":{},"f:successThreshold":{},"f:failureThreshold":{}},"f:env":{"k:{\"name\":\"POD_NAME\"}":{".":{},"f:name":{},"f:valueFrom":{"f:fieldRef":{"f:apiVersion":{},"f:fieldPath":{}}}},"k:{\"name\":\"POD_NAMESPACE\"}":{".":{},"f:name":{},"f:valueFrom":{"f:fieldRef":{"f:apiVersion":{},"f:fieldPath":{}}}},"k:{\"name\":\"POD_IP\"}":{".":{},"f:name":{},"f:valueFrom":{"f:fieldRef":{"f:apiVersion":{},"f:fieldPath":{}}}},"k:{\"name\":\"LOG_LEVEL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"ACCOUNTS_URL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"BILLING_URL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"CACHE_URL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"CATALOG_URL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"FLAGS_URL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"METRICS_URL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"ORDERS_URL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"QUEUE_URL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"SEARCH_URL\"}":{".":{},"f:name":{},"f:value":{}},"k:{\"name\":\"TRACES_URL\"}":{".":{},"f:name":{},"f:value":{}}}},"k:{\"name\":\"logs\"}":{".":{},"f:imagePullPolicy":{},"f:terminationMessagePath":{},"f:terminationMessagePolicy":{},"f:securityContext":{"f:runAsNonRoot":{},"f:allowPrivilegeEscalation":{},"f:capabilities":{"f:drop":{}}},"f:volumeMounts":{"k:{\"mountPath\":\"/etc/app\"}":{".":{},"f:name":{},"f:mountPath":{}},"k:{\"mountPath\":\"/tmp\"}":{".":{},"f:name":{},"f:mountPath":{}},"k:{\"mountPath\":\"/var/run/token\"}":{".":{},"f:name":{},"f:mountPath":{},"f:readOnly":{}}},"f:name":{},"f:image":{},"f:resources":{"f:requests":{"f:cpu":{},"f:memory":{}},"f:limits":{"f:memory":{}}},"f:env":{"k:{\"name\":\"POD_NAME\"}":{".":{},"f:name":{},"f:valueFrom":{"f:fieldRef":{"f:apiVersion":{},"f:fieldPath":{}}}},"k:{\"name\":\"POD_NAMESPACE\"}":{".":{},"f:name":{},"f:valueFrom":{"f:fieldRef":{"f:apiVersion":{},"f:fieldPath":{}}}},"k:{\"name\":\"POD_IP\"}":{".":{},"f:name":{},"f:valueFrom":{"f:fieldRef":{"f:apiVersion":{},"f:fieldPath":{}}}},"k:{\"name\":\"LOG_LEVEL\"}":{".":{},"f:name":{},"f:value":{}}}}},"f:dnsPolicy":{},"f:nodeSelector":{"f:kubernetes.io/os":{}},"f:priority":{},"f:restartPolicy":{},"f:schedulerName":{},"f:securityContext":{},"f:serviceAccountName":{},"f:terminationGracePeriodSeconds":{},"f:tolerations":{},"f:volumes":{"k:{\"name\":\"config\"}":{".":{},"f:name":{},"f:configMap":{"f:name":{}}},"k:{\"name\":\"scratch\"}":{".":{},"f:name":{},"f:emptyDir":{}},"k:{\"name\":\"token\"}":{".":{},"f:name":{},"f:projected":{"f:sources":{}}}}}}}
      - {manager: kubelet, operation: Update, apiVersion: v1, time: *born, fieldsType: FieldsV1, fieldsV1: {"f:status":{"f:phase":{},"f:qosClass":{},"f:hostIP":{},"f:podIP":{},"f:conditions":{"k:{\"type\":\"PodReadyToStartContainers\"}":{".":{},"f:type":{},"f:status":{},"f:lastTransitionTime":{}},"k:{\"type\":\"Initialized\"}":{".":{},"f:type":{},"f:status":{},"f:lastTransitionTime":{}},"k:{\"type\":\"Ready\"}":{".":{},"f:type":{},"f:status":{},"f:lastTransitionTime":{}},"k:{\"type\":\"ContainersReady\"}":{".":{},"f:type":{},"f:status":{},"f:lastTransitionTime":{}},"k:{\"type\":\"PodScheduled\"}":{".":{},"f:type":{},"f:status":{},"f:lastTransitionTime":{}}}}}}
  spec:
    containers:
      - name: app
        image: registry.example.com/shop/app:2.14.1
        resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 512Mi}}
        ports: [{name: http, containerPort: 8080, protocol: TCP}]
        readinessProbe: {httpGet: {path: /ready, port: 8080, scheme: HTTP}, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
        <<: &common
          imagePullPolicy: IfNotPresent
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/app}
            - {name: scratch, mountPath: /tmp}
            - {name: token, mountPath: /var/run/token, readOnly: true}
        env: &settings
          - &name {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
          - &namespace {name: POD_NAMESPACE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}}
          - &ip {name: POD_IP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}}
          - &level {name: LOG_LEVEL, value: info}
          - {name: ACCOUNTS_URL, value: "https://accounts.internal.example.com"}
          - {name: BILLING_URL, value: "https://billing.internal.example.com"}
          - {name: CACHE_URL, value: "https://cache.internal.example.com"}
          - {name: CATALOG_URL, value: "https://catalog.internal.example.com"}
          - {name: FLAGS_URL, value: "https://flags.internal.example.com"}
          - {name: METRICS_URL, value: "https://metrics.internal.example.com"}
          - {name: ORDERS_URL, value: "https://orders.internal.example.com"}
          - {name: QUEUE_URL, value: "https://queue.internal.example.com"}
          - {name: SEARCH_URL, value: "https://search.internal.example.com"}
          - {name: TRACES_URL, value: "https://traces.internal.example.com"}
      - name: logs
        image: registry.example.com/shop/log-tail:2.14.1
        resources: {requests: {cpu: 20m, memory: 32Mi}, limits: {memory: 32Mi}}
        env: [*name, *namespace, *ip, *level]
        <<: *common
    initContainers:
      - name: setup
        image: registry.example.com/shop/mesh-proxy:2.14.1
        resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 32Mi}}
        <<: *common
      - name: proxy
        image: registry.example.com/shop/mesh-proxy:2.14.1
        restartPolicy: Always
        resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 128Mi}}
        env: *settings
        <<: *common
    dnsPolicy: ClusterFirst
    nodeSelector: {kubernetes.io/os: linux}
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    serviceAccountName: default
    terminationGracePeriodSeconds: 30
    tolerations:
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    volumes:
      - {name: config, configMap: {name: settings}}
      - {name: scratch, emptyDir: {}}
      - {name: token, projected: {sources: [{serviceAccountToken: {path: token, expirationSeconds: 3607}}]}}
  status:
    phase: Running
    qosClass: Burstable
    hostIP: 10.1.2.3
    podIP: 10.9.8.7
    conditions:
      - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: *born}
      - {type: Initialized, status: "True", lastTransitionTime: *born}
      - {type: Ready, status: "True", lastTransitionTime: *born}
      - {type: ContainersReady, status: "True", lastTransitionTime: *born}
      - {type: PodScheduled, status: "True", lastTransitionTime: *born}

# It admits the pod, and gives each container a cpu limit.
limitRange:
  metadata: {namespace: squad-0, name: bounds}
  spec:
    limits:
      - type: Container
        min: {cpu: 10m, memory: 16Mi}
        max: {cpu: "4", memory: 8Gi}
        defaultRequest: {cpu: 100m, memory: 128Mi}
        default: {cpu: 500m, memory: 256Mi}
      - type: Pod
        max: {cpu: "8", memory: 16Gi}
