package admission_test

import "testing"

func TestService(t *testing.T) {
	const http, balancer = "ports: [{port: 80}], ", "ports: [{port: 80}], type: LoadBalancer, "
	service := specOf("v1", "Service", "")
	service.run(t, []row{
		{"no ports", "", "ports:Required"},
		{"headless without ports", "clusterIP: None", ""},
		{"no type", http + "type: Nodeport", "type:NotSupported"},
		{"the first and the last port", "ports: [{name: a, port: 1, targetPort: http}, {name: b, port: 65535}]", ""},
		{"beyond the last port", "ports: [{port: 65536}]", "ports[0].port:Invalid ports[0].targetPort:Invalid"},
		{"a target in quotes", `ports: [{port: 80, targetPort: "80"}]`, "ports[0].targetPort:Invalid"},
		{"two ports without names", "ports: [{port: 80}, {port: 81}]", "ports[0].name:Required ports[1].name:Required"},
		{"a name twice", "ports: " + list(2, "{name: a, port: 8#}"), "ports[1].name:Duplicate"},
		{"a port twice", "ports: " + list(2, "{name: a#, port: 80}"), "ports[1]:Duplicate"},
		{"a port for two protocols", "ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]", ""},
		{"HTTP as a protocol", "ports: [{port: 80, protocol: HTTP, appProtocol: a b}]", "ports[0].protocol:NotSupported ports[0].appProtocol:Invalid"},
		{"a space in the selector", http + "selector: {a: b c}", "selector:Invalid"},
		{"a node port within the cluster", "ports: [{port: 80, nodePort: 30080}]", "ports[0].nodePort:Forbidden"},
		{"a headless balancer", balancer + "clusterIP: None", "clusterIPs[0]:Invalid"},
		{"a name outside", "type: ExternalName, externalName: db.example.", ""},
		{"no name outside", "type: ExternalName", "externalName:Required"},
		{"a URL outside", `type: ExternalName, externalName: "https://db.example", clusterIP: None`, "externalName:Invalid clusterIPs:Forbidden"},
		{"an external address", http + "externalIPs: [192.0.2.1], externalTrafficPolicy: Local", ""},
		{"external addresses that are none", http + "externalIPs: [here, 127.0.0.1]", "externalIPs[0]:Invalid externalIPs[1]:Invalid"},
		{"sources", balancer + `loadBalancerSourceRanges: [" 192.0.2.0/24"], loadBalancerClass: example.com/a`, ""},
		{"a source without a mask", balancer + "loadBalancerSourceRanges: [192.0.2.1]", "LoadBalancerSourceRanges[0]:Invalid"},
		{"a balancer's fields without one", http + "loadBalancerSourceRanges: [192.0.2.0/24], loadBalancerClass: a, allocateLoadBalancerNodePorts: true",
			"LoadBalancerSourceRanges:Forbidden loadBalancerClass:Forbidden allocateLoadBalancerNodePorts:Forbidden"},
		{"a health check", balancer + "externalTrafficPolicy: Local, healthCheckNodePort: 30000", ""},
		{"a needless health check", balancer + "healthCheckNodePort: 30000", "healthCheckNodePort:Invalid"},
		{"external traffic within the cluster", http + "externalTrafficPolicy: Local", "externalTrafficPolicy:Invalid"},
		{"no traffic policies", balancer + "externalTrafficPolicy: local, internalTrafficPolicy: local", "externalTrafficPolicy:NotSupported internalTrafficPolicy:NotSupported"},
		{"the longest affinity", http + "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 86400}}", ""},
		{"a longer affinity", http + "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 86401}}", "sessionAffinityConfig.clientIP.timeoutSeconds:Invalid"},
		{"the same node", http + "trafficDistribution: PreferSameNode", ""},
	})
	service.on("1.33").run(t, []row{{"the same node in 1.33", http + "trafficDistribution: PreferSameNode", "trafficDistribution:NotSupported"}})
	named := table{frame: "{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {" + http + "}}"}
	named.run(t, []row{{"a name that starts with a digit", "1a", "metadata.name:Invalid"}})
	named.on("1.36").run(t, []row{{"a name that starts with a digit in 1.36", "1a", ""}})
	const ranges, mode, hints = "service.beta.kubernetes.io/load-balancer-source-ranges", "service.kubernetes.io/topology-mode", "service.kubernetes.io/topology-aware-hints"
	annotated := func(spec string) table {
		return table{frame: "{apiVersion: v1, kind: Service, metadata: {name: a, annotations: {%s}}, spec: {" + spec + "}}", at: "metadata.annotations"}
	}
	annotated(balancer).run(t, []row{
		{"sources in an annotation", ranges + `: "192.0.2.0/24, 198.51.100.0/24"`, ""},
		{"an annotated source without a mask", ranges + ": 192.0.2.1", "[" + ranges + "]:Invalid"},
		{"hints", hints + ": auto", ""},
		{"hints against the mode", hints + ": auto, " + mode + ": Disabled", "[" + mode + "]:Invalid"},
	})
	annotated(http).run(t, []row{{"annotated sources without a balancer", ranges + ": 192.0.2.0/24", "[" + ranges + "]:Forbidden"}})
}

func TestAServiceIsAllocatedBeforeItIsValidated(t *testing.T) {
	const http = "ports: [{port: 80}], "
	service := specOf("v1", "Service", "")
	service.run(t, []row{
		{"none in lower case hides the rest", "clusterIP: none, ports: [{port: 80, nodePort: 30080}], externalTrafficPolicy: Local", "clusterIPs[0]:Invalid"},
		{"an address hides a node port", "type: NodePort, clusterIP: none, ports: [{port: 80, nodePort: 1}]", "clusterIPs[0]:Invalid"},
		{"a node port hides the rest", "type: NodePort, ports: " + list(2, "{port: 8#, nodePort: 7000#}") + ", loadBalancerClass: a", "ports[0].nodePort:Invalid"},
		{"the first and the last node port", "type: NodePort, ports: [{name: a, port: 1, nodePort: 30000}, {name: b, port: 2, nodePort: 32767}]", ""},
		{"before the first node port", "type: NodePort, ports: [{port: 1, nodePort: 29999}]", "ports[0].nodePort:Invalid"},
		{"after the last node port", "type: NodePort, ports: [{port: 1, nodePort: 32768}]", "ports[0].nodePort:Invalid"},
		{"a node port for two protocols", "type: NodePort, ports: [{name: a, port: 53, nodePort: 30053}, {name: b, port: 53, nodePort: 30053, protocol: UDP}]", ""},
		{"a node port for two ports", "type: NodePort, ports: [{name: a, port: 53, nodePort: 30053}, {name: b, port: 54, nodePort: 30053, protocol: UDP}]", "ports[1].nodePort:Invalid"},
		{"a health check on a node port", "type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30080, ports: [{port: 80, nodePort: 30080}]", "healthCheckNodePort:Invalid"},
		{"a fixed address", http + "clusterIP: 10.0.0.9", "clusterIP:?"},
		{"addresses without the first", http + "clusterIPs: [10.0.0.9]", "clusterIPs:Invalid"},
		{"IPv4", http + "ipFamilies: [IPv4], ipFamilyPolicy: PreferDualStack", ""},
		{"IPv6", http + "ipFamilies: [IPv6]", "ipFamilies:?"},
		{"both families", http + "ipFamilyPolicy: RequireDualStack", "ipFamilies:?"},
		{"no family", http + "ipFamilies: [ipv4]", "ipFamilies[0]:NotSupported"},
	})
	nodePort := func(port string) string { return "type: NodePort, ports: [{port: 80, nodePort: " + port + "}]" }
	service.among(`Service other/web spec: {healthCheckNodePort: 30002, ports: [{nodePort: 30001}]}
		Service web spec: {ports: [{nodePort: 30003}]}`).run(t, []row{
		{"another Service's node port", nodePort("30001"), "ports[0].nodePort:Invalid"},
		{"another Service's health check", nodePort("30002"), "ports[0].nodePort:Invalid"},
		{"its own node port", nodePort("30003"), ""},
	})
	service.over(nodePort("8080")).run(t, []row{{"a node port that a server with another range gave it", nodePort("8080"), ""}})
}

func TestServiceUpdate(t *testing.T) {
	const http, address = "ports: [{port: 80}], ", "clusterIP: 10.0.0.9, "
	const balancer = "type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80, nodePort: 30080}], "
	service := specOf("v1", "Service", "")
	service.over(http+address).run(t, []row{
		{"the address is left out", http, ""},
		{"another address", http + "clusterIP: 10.0.0.10", "clusterIPs[0]:Invalid"},
		{"to headless", http + "clusterIP: None", "clusterIPs[0]:Invalid"},
		{"to a name outside", address + "type: ExternalName, externalName: db.example", ""},
	})
	service.over(balancer+"healthCheckNodePort: 30001, loadBalancerClass: a").run(t, []row{
		{"the health check is left out", balancer + "loadBalancerClass: a", ""},
		{"another health check", balancer + "healthCheckNodePort: 30002, loadBalancerClass: a", "healthCheckNodePort:Forbidden"},
		{"another class", balancer + "loadBalancerClass: b", "loadBalancerClass:Invalid"},
		{"only the type changes", "externalTrafficPolicy: Local, ports: [{port: 80, nodePort: 30080}], healthCheckNodePort: 30001, loadBalancerClass: a", ""},
	})
	service.over(http+"externalIPs: [192.0.2.1], externalTrafficPolicy: Cluster").run(t, []row{{"no more external addresses", http + "externalTrafficPolicy: Cluster", ""}})
}

func TestPodDisruptionBudget(t *testing.T) {
	specOf("policy/v1", "PodDisruptionBudget", "").run(t, []row{
		{"all", "minAvailable: 100%, " + selects, ""},
		{"more than all", "minAvailable: 101%", "minAvailable:Invalid"},
		{"none", "maxUnavailable: 0", ""},
		{"fewer than none", "maxUnavailable: -1", "maxUnavailable:Invalid"},
		{"both", "minAvailable: 1, maxUnavailable: 1", "spec:Invalid"},
		{"In without values", "selector: {matchExpressions: [{key: a, operator: In}]}", "selector.matchExpressions[0].values:Required"},
		{"no policy", "unhealthyPodEvictionPolicy: Always", "unhealthyPodEvictionPolicy:NotSupported"},
	})
}

func TestPersistentVolumeClaim(t *testing.T) {
	const size = "resources: {requests: {storage: 1Gi}}"
	claim := specOf("v1", "PersistentVolumeClaim", "").complete()
	claim.run(t, []row{
		{"a block", oneGi + ", volumeMode: Block", ""},
		{"nothing", "", "accessModes:Required resources[storage]:Required"},
		{"no bytes", "accessModes: [ReadWriteOnce], resources: {requests: {storage: 0}}", "resources[storage]:Invalid"},
		{"a mode in short", "accessModes: [RWO], " + size, "accessModes:NotSupported"},
		{"one pod, and many", "accessModes: [ReadWriteOncePod, ReadOnlyMany], " + size, "accessModes:Forbidden"},
		{"classes in capitals", oneGi + ", storageClassName: Fast, volumeAttributesClassName: Gold", "storageClassName:Invalid volumeAttributesClassName:Invalid"},
		{"a copy", oneGi + ", dataSource: {kind: PersistentVolumeClaim, name: a}", "dataSource:?"},
	})
	claim.over(oneGi).run(t, []row{
		{"a first class and volume", oneGi + ", storageClassName: a, volumeName: b", ""},
		{"another mode", "accessModes: [ReadWriteMany], " + size, "spec:Forbidden"},
		{"larger before it is bound", "accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}", "spec:Forbidden"},
	})
	bound := table{
		frame: "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {" + oneGi + ", %s}, status: {phase: Bound, currentVolumeAttributesClassName: gold}}",
		at:    "spec.", stored: "storageClassName: a, volumeAttributesClassName: gold",
	}
	bound.run(t, []row{
		{"other attributes", "storageClassName: a, volumeAttributesClassName: silver", ""},
		{"no attributes", "storageClassName: a", "spec:Forbidden"},
		{"another class", "storageClassName: b, volumeAttributesClassName: gold", "spec:Forbidden"},
	})
}

func TestPersistentVolume(t *testing.T) {
	const pinned = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}"
	volume := specOf("v1", "PersistentVolume", "accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, ")
	volume.run(t, []row{
		{"no type", "", "spec:Required"},
		{"a local disk", "local: {path: /a}, " + pinned, ""},
		{"a local disk on any node", "local: {path: /a}", "nodeAffinity:Required"},
		{"a local disk without a path", "local: {}, " + pinned, "local.path:Required"},
		{"affinity that requires nothing", "local: {path: /a}, nodeAffinity: {}", "nodeAffinity.required:Required"},
		{"affinity without terms", "local: {path: /a}, nodeAffinity: {required: {nodeSelectorTerms: []}}", "nodeAffinity.required.nodeSelectorTerms:Required"},
		{"a driver without a handle", "csi: {driver: a}", "csi.volumeHandle:Required"},
		{"a Secret without a namespace", "csi: {driver: a, volumeHandle: a, nodePublishSecretRef: {name: a}}", "csi.nodePublishSecretRef.namespace:Required"},
		{"attributes of a driver", "csi: {driver: a, volumeHandle: a}, volumeAttributesClassName: gold", ""},
		{"attributes of a folder", "hostPath: {path: /a}, volumeAttributesClassName: gold", "csi:Required"},
		{"two types", "hostPath: {path: /a}, nfs: {server: a, path: /}", "nfs:Forbidden"},
		{"an older type", "awsElasticBlockStore: {}", "spec:?"},
		{"recycling the host's root", "hostPath: {path: //}, persistentVolumeReclaimPolicy: Recycle", "persistentVolumeReclaimPolicy:Forbidden"},
		{"a relative share", "nfs: {server: a, path: b}", "nfs.path:Invalid"},
		{"no policy, and a class in capitals", "hostPath: {path: /a}, persistentVolumeReclaimPolicy: Keep, storageClassName: A", "persistentVolumeReclaimPolicy:NotSupported storageClassName:Invalid"},
	})
	const driven = "csi: {driver: a, volumeHandle: a}"
	volume.over(driven+", volumeAttributesClassName: gold").run(t, []row{{"no more attributes", driven, "volumeAttributesClassName:Forbidden"}})
	volume.over("hostPath: {path: /a}").run(t, []row{
		{"a first affinity", "hostPath: {path: /a}, " + pinned, ""},
		{"another path", "hostPath: {path: /b}", "persistentvolumesource:Forbidden"},
	})
}

func TestClasses(t *testing.T) {
	class := func(apiVersion, kind string) table {
		return table{frame: "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: a}, %s}"}
	}
	storage, priority, runtime := class("storage.k8s.io/v1", "StorageClass"), class("scheduling.k8s.io/v1", "PriorityClass"), class("node.k8s.io/v1", "RuntimeClass")
	zones := func(a, b string) string {
		return "provisioner: a, allowedTopologies: [{matchLabelExpressions: [" + a + "]}, {matchLabelExpressions: [" + b + "]}]"
	}
	storage.run(t, []row{
		{"no provisioner", "", "provisioner:Required"},
		{"a parameter without a name", `provisioner: a, parameters: {"": a}`, "parameters:Invalid"},
		{"two zones", zones("{key: zone, values: [a]}", "{key: zone, values: [a, b]}"), ""},
		{"a term twice", zones("{key: zone, values: [b, a]}", "{key: zone, values: [a, b]}"), "allowedTopologies[1].matchLabelExpressions:Duplicate"},
		{"no zone", zones("{key: zone, values: [a]}", "{key: zone}"), "allowedTopologies[1].matchLabelExpressions[0].values:Required"},
		{"Recycle, and no mode", "provisioner: a, reclaimPolicy: Recycle, volumeBindingMode: Later", "reclaimPolicy:NotSupported volumeBindingMode:NotSupported"},
	})
	storage.over("provisioner: a").run(t, []row{
		{"expansion is switched on", "provisioner: a, allowVolumeExpansion: true, reclaimPolicy: Delete", ""},
		{"other parameters", "provisioner: a, parameters: {a: b}, volumeBindingMode: WaitForFirstConsumer", "parameters:Forbidden volumeBindingMode:Invalid"},
	})
	priority.run(t, []row{{"the highest value", "value: 1000000000", ""}, {"a higher value", "value: 1000000001", "value:Forbidden"}})
	priority.over("value: 1").run(t, []row{
		{"a description", "value: 1, description: a", ""},
		{"another value and policy", "value: 2, preemptionPolicy: Never", "value:Forbidden preemptionPolicy:Invalid"},
	})
	anyObject.run(t, []row{{"a reserved name", "apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: system-a}, value: 1", "metadata.name:Forbidden"}})
	runtime.run(t, []row{
		{"no handler", "", "handler:Invalid"},
		{"a negative overhead", "handler: a, overhead: {podFixed: {cpu: -1}}", "overhead.limits[cpu]:Invalid"},
		{"a toleration twice", "handler: a, scheduling: {tolerations: [{key: a}, {key: a}]}", "scheduling.tolerations[1]:Duplicate"},
		{"a space in the selector", "handler: a, scheduling: {nodeSelector: {a: b c}}", "scheduling.nodeSelector:Invalid"},
	})
	runtime.over("handler: a").run(t, []row{{"another handler", "handler: b", "handler:Invalid"}})
}

func TestResourceQuota(t *testing.T) {
	const at = "scopeSelector.matchExpressions"
	selector := func(fields string) string { return "scopeSelector: {matchExpressions: [{" + fields + "}]}" }
	quota := specOf("v1", "ResourceQuota", "")
	quota.run(t, []row{
		{"each sort of name", "hard: {cpu: 0, limits.memory: 1Gi, requests.storage: 1500m, hugepages-2Mi: 2Mi, count/jobs.batch: 1, requests.example.com/gpu: 1}", ""},
		{"a name that is none", "hard: {deployments: 1}", "hard[deployments]:Invalid"},
		{"less than nothing", "hard: {cpu: -1}", "hard[cpu]:Invalid"},
		{"halves of objects", "hard: {pods: 1500m, secrets: 500m, count/pods: 500m}", "hard[pods]:Invalid hard[secrets]:Invalid hard[count/pods]:Invalid"},
		{"pods without requests", "scopes: [BestEffort, NotTerminating], hard: {pods: 1, count/pods: 1}", ""},
		{"the cpu of pods without any", "scopes: [BestEffort], hard: {cpu: 1}", "scopes:Invalid"},
		{"no scope", "scopes: [Batch]", "scopes:Invalid"},
		{"scopes that conflict", "scopes: [Terminating, NotTerminating]", "scopes:Invalid"},
		{"some classes", "hard: {cpu: 1}, " + selector("scopeName: PriorityClass, operator: In, values: [a]"), ""},
		{"no class", selector("scopeName: PriorityClass, operator: DoesNotExist"), ""},
		{"the storage of a class of pods", "hard: {requests.storage: 1}, " + selector("scopeName: PriorityClass, operator: Exists"), at + ":Invalid"},
		{"In without values", selector("scopeName: PriorityClass, operator: In"), at + ".values:Required"},
		{"Exists with values", selector("scopeName: PriorityClass, operator: Exists, values: [a]"), at + ".values:Invalid"},
		{"no operator", selector("scopeName: PriorityClass, operator: Equals"), at + ".operator:Invalid"},
		{"a scope that has no values", selector("scopeName: BestEffort, operator: DoesNotExist"), at + ".operator:Invalid"},
		{"no scope in the selector", selector("scopeName: Batch, operator: Exists"), at + ".scopeName:Invalid"},
	})
	quota.over("scopes: [BestEffort, Terminating]").run(t, []row{
		{"the scopes in another order", "scopes: [Terminating, BestEffort]", ""},
		{"a scope less", "scopes: [BestEffort]", "scopes:Invalid"},
	})
}

func TestResourceClaim(t *testing.T) {
	claim := table{frame: "{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: a}, spec: {devices: {requests: [%s]}}}", at: "spec.devices.requests"}
	const one = "{name: a, exactly: {deviceClassName: gpu}}"
	claim.run(t, []row{
		{"one device", one, ""},
		{"no way to ask", "{name: a}", "[0]:Required"},
		{"no class", "{name: a, exactly: {}}", "[0].exactly.deviceClassName:Required"},
		{"a count of all", "{name: a, exactly: {deviceClassName: gpu, allocationMode: All, count: 1}}", "[0].exactly.count:Invalid"},
		{"a negative count", "{name: a, firstAvailable: [{name: b, deviceClassName: gpu, count: -1}]}", "[0].firstAvailable[0].count:Invalid"},
		{"a selector", "{name: a, exactly: {deviceClassName: gpu, selectors: [{cel: {expression: a}}]}}", "kind:?"},
		{"an alternative twice", "{name: a, firstAvailable: [{name: b, deviceClassName: c}, {name: b, deviceClassName: c}]}", "[0].firstAvailable[1].name:Duplicate"},
		{"a name twice", one + ", " + one, "[1].name:Duplicate"},
	})
	claim.over(one).run(t, []row{
		{"a default written out", "{name: a, exactly: {deviceClassName: gpu, count: 1}}", ""},
		{"a device more", "{name: a, exactly: {deviceClassName: gpu, count: 2}}", "spec:Invalid"},
	})
}

func TestNamespace(t *testing.T) {
	namespace := specOf("v1", "Namespace", "")
	namespace.run(t, []row{{"a finalizer", "finalizers: [kubernetes]", ""}, {"one without a domain", "finalizers: [keep]", "finalizers[0]:Invalid"}})
	namespace.over("finalizers: []").run(t, []row{{"an update's finalizers", "finalizers: [keep]", ""}})
	const key = "pod-security.kubernetes.io/"
	table{frame: "{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {%s}}}", at: "metadata.labels"}.run(t, []row{
		{"a level and a version", key + "enforce: baseline, " + key + "warn-version: v1.30, " + key + "audit-version: latest", ""},
		{"a name that the server replaces", "kubernetes.io/metadata.name: a b", ""},
		{"no level", key + "warn: strict", "[" + key + "warn]:Invalid"},
		{"a version without its v", key + `enforce-version: "1.30"`, "[" + key + "enforce-version]:Invalid"},
	})
}

func TestWebhookConfiguration(t *testing.T) {
	const name, reviews, client = "name: a.example.com, ", "sideEffects: None, admissionReviewVersions: [v1], ", "clientConfig: {url: 'https://a/b'}, "
	for _, kind := range []string{"Mutating", "Validating"} {
		hook := func(start string) table {
			frame := "{apiVersion: admissionregistration.k8s.io/v1, kind: " + kind + "WebhookConfiguration, metadata: {name: a}, webhooks: [{" + start + "%s}]}"
			return table{frame: frame, at: "webhooks[0]."}
		}
		hook("").run(t, []row{
			{"nothing", "", "name:Required sideEffects:Required admissionReviewVersions:Required clientConfig:Required"},
			{"a name without a domain", "name: a, " + reviews + client, "name:Invalid"},
			{"side effects, and a later review", name + client + "sideEffects: Some, admissionReviewVersions: [v2]", "sideEffects:NotSupported admissionReviewVersions:Invalid"},
		})
		hook(name+reviews).run(t, []row{
			{"a Service", "clientConfig: {service: {name: a, namespace: b, path: /c/d/, port: 443}}", ""},
			{"a relative path, and no port", "clientConfig: {service: {name: a, namespace: b, path: c, port: 0}}", "clientConfig.service.path:Invalid clientConfig.service.port:Invalid"},
			{"a Service without a namespace", "clientConfig: {service: {name: a}}", "clientConfig.service.name:Required"},
			{"plain HTTP", "clientConfig: {url: 'http://a'}", "clientConfig.url:Invalid"},
		})
		rule := func(groups, resources string) string {
			return "rules: [{operations: [CREATE], apiVersions: [v1], apiGroups: [" + groups + "], resources: [" + resources + "]}]"
		}
		hook(name+reviews+client).run(t, []row{
			{"the longest wait", "timeoutSeconds: 30, failurePolicy: Ignore", ""},
			{"a longer wait, and no policy", "timeoutSeconds: 31, failurePolicy: Retry", "timeoutSeconds:Invalid failurePolicy:NotSupported"},
			{"all resources and one subresource", rule(`""`, `"*", pods/exec`), ""},
			{"an empty rule", "rules: [{}]", "rules[0].operations:Required rules[0].apiGroups:Required rules[0].apiVersions:Required rules[0].resources:Required"},
			{"a group beside all", rule(`"*", apps`, "pods"), "rules[0].apiGroups:Invalid"},
			{"resources that overlap", rule("apps", `"*", pods`), "rules[0].resources:?"},
			{"a condition", "matchConditions: [{name: a, expression: b}]", "matchConditions:?"},
		})
	}
}
