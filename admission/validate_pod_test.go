package admission_test

import "testing"

func TestMetadata(t *testing.T) {
	table{frame: "{apiVersion: v1, kind: Pod, metadata: {%s}, spec: {" + app + "}}", at: "metadata."}.run(t, []row{
		{"the longest name", "name: " + letters(253), ""},
		{"a longer name", "name: " + letters(254), "name:Invalid"},
		{"a capital in the name", "name: Web", "name:Invalid"},
		{"a name that ends in a dash", "name: web-", "name:Invalid"},
		{"a prefix that ends in a dash", "generateName: web-", ""},
		{"a capital in the prefix", "generateName: Web-", "generateName:Invalid"},
		{"the longest label value", "name: a, labels: {a: " + letters(63) + "}", ""},
		{"a longer label value", "name: a, labels: {a: " + letters(64) + "}", "labels:Invalid"},
		{"two slashes in a label key", "name: a, labels: {a/b/c: d}", "labels:Invalid"},
		{"a capital in the domain of an annotation", "name: a, annotations: {Example.com/a: b}", ""},
		{"a space in the key of an annotation", "name: a, annotations: {a b: c}", "annotations:Invalid"},
		{"the most annotations", "name: a, annotations: {a: " + letters(256<<10-1) + "}", ""},
		{"more annotations", "name: a, annotations: {a: " + letters(256<<10) + "}", "annotations:TooLong"},
		{"an owner without a UID", "name: a, ownerReferences: [{apiVersion: v1, kind: Pod, name: b}]", "ownerReferences.uid:Invalid"},
		{"an owner with no version", "name: a, ownerReferences: [{apiVersion: apps/, kind: Pod, name: b, uid: c}]", "ownerReferences.apiVersion:Invalid"},
		{"an Event as owner", "name: a, ownerReferences: [{apiVersion: v1, kind: Event, name: b, uid: c}]", "ownerReferences:Invalid"},
		{"the same controller twice", "name: a, ownerReferences: " + list(2, "{apiVersion: v1, kind: Pod, name: b, uid: c, controller: true}"), ""},
		{"two controllers", "name: a, ownerReferences: " + list(2, "{apiVersion: v1, kind: Pod, name: b, uid: c#, controller: true}"), "ownerReferences:Invalid"},
		{"a standard finalizer", "name: a, finalizers: [orphan, example.com/keep]", ""},
		{"a finalizer without a domain", "name: a, finalizers: [keep]", "finalizers[0]:Invalid"},
	})
	const cost, armor, seccomp = "controller.kubernetes.io/pod-deletion-cost", "container.apparmor.security.beta.kubernetes.io/", "seccomp.security.alpha.kubernetes.io/pod"
	table{frame: "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {%s}}, spec: {" + app + "}}", at: "metadata.annotations"}.run(t, []row{
		{"a negative deletion cost", cost + `: "-5"`, ""},
		{"a deletion cost of 0", cost + `: "0"`, ""},
		{"a deletion cost with a plus", cost + `: "+5"`, "[" + cost + "]:Invalid"},
		{"a deletion cost beyond 32 bits", cost + `: "2147483648"`, "[" + cost + "]:Invalid"},
		{"an AppArmor profile", armor + "app: localhost/own", ""},
		{"AppArmor for no container", armor + "other: unconfined", "[" + armor + "other]:Invalid"},
		{"no AppArmor profile", armor + "app: strict", "[" + armor + "app]:Invalid"},
		{"a seccomp profile", seccomp + ": runtime/default", ""},
		{"no seccomp profile", seccomp + ": strict", "[" + seccomp + "]:Invalid"},
		{"a seccomp profile outside its folder", seccomp + ": localhost/../a", "[" + seccomp + "]:Invalid"},
		{"a mirror pod", "kubernetes.io/config.mirror: a", "[kubernetes.io/config.mirror]:?"},
	})
}

func TestPodSpec(t *testing.T) {
	wholeSpec.run(t, []row{
		{"no containers", "", "containers:Required"},
		{"no image", "containers: [{name: app}]", "containers[0].image:Required"},
		{"no name", "containers: [{image: app}]", "containers[0].name:Required"},
		{"the longest name", "containers: [{image: app, name: " + letters(63) + "}]", ""},
		{"a longer name", "containers: [{image: app, name: " + letters(64) + "}]", "containers[0].name:Invalid"},
		{"a name twice", "containers: " + list(2, "{name: app, image: app}"), "containers[1].name:Duplicate"},
		{"a space after the image", `containers: [{name: app, image: "app "}]`, "containers[0].image:Invalid"},
		{"a host port twice", "containers: " + list(2, "{name: a#, image: app, ports: [{containerPort: 8#, hostPort: 80}]}"), "containers[1].ports[0].hostPort:Duplicate"},
		{"another host port in the host's network", "hostNetwork: true, containers: [{name: a, image: a, ports: [{containerPort: 80, hostPort: 81}]}]", "containers[0].ports[0].hostPort:Invalid"},
		{"a restart to resize a pod that never restarts", "restartPolicy: Never, containers: [{name: a, image: a, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]", "containers[0].resizePolicy:Invalid"},
		{"a sleep as long as a longer grace period", "terminationGracePeriodSeconds: 60, containers: [{name: a, image: a, lifecycle: {preStop: {sleep: {seconds: 60}}}}]", ""},
	})
	podSpec.run(t, []row{
		{"a restart policy in lower case", "restartPolicy: never", "restartPolicy:NotSupported"},
		{"the shortest deadline", "activeDeadlineSeconds: 1", ""},
		{"a deadline of 0", "activeDeadlineSeconds: 0", "activeDeadlineSeconds:Invalid"},
		{"the longest deadline", "activeDeadlineSeconds: 2147483647", ""},
		{"a longer deadline", "activeDeadlineSeconds: 2147483648", "activeDeadlineSeconds:Invalid"},
		{"a negative grace period", "terminationGracePeriodSeconds: -1", ""},
		{"a readiness gate with a space", "readinessGates: [{conditionType: a b}]", "readinessGates[0].conditionType:Invalid"},
		{"an ephemeral container", "ephemeralContainers: [{name: debug, image: app}]", "ephemeralContainers:Forbidden"},
		{"dots in the host's name", "hostname: a.b, subdomain: c.d", "hostname:Invalid subdomain:Invalid"},
		{"a host alias", "hostAliases: [{ip: 192.0.2.1, hostnames: [a.example]}]", ""},
		{"a host alias that is none", "hostAliases: [{ip: here, hostnames: [A]}]", "hostAliases[0].ip:Invalid hostAliases[0].hostnames[0]:Invalid"},
		{"a zero before an address", "hostAliases: [{ip: 192.0.2.01}]", ""},
		{"no DNS policy", "dnsPolicy: Cluster", "dnsPolicy:NotSupported"},
		{"None without a config", "dnsPolicy: None", "dnsConfig:Required"},
		{"None without a server", "dnsPolicy: None, dnsConfig: {}", "dnsConfig.nameservers:Required"},
		{"three servers", "dnsPolicy: None, dnsConfig: {nameservers: " + list(3, "192.0.2.#") + "}", ""},
		{"four servers", "dnsConfig: {nameservers: " + list(4, "192.0.2.#") + "}", "dnsConfig.nameservers:Invalid"},
		{"a server by name", "dnsConfig: {nameservers: [dns]}", "dnsConfig.nameservers[0]:Invalid"},
		{"32 searches", "dnsConfig: {searches: " + list(32, "a#") + "}", ""},
		{"33 searches", "dnsConfig: {searches: " + list(33, "a#") + "}", "dnsConfig.searches:Invalid"},
		{"long searches", "dnsConfig: {searches: " + list(9, letters(250)) + "}", "dnsConfig.searches:Invalid"},
		{"a dot and an underscore as searches", `dnsConfig: {searches: [".", _a.example.]}`, ""},
		{"an option without a name", `dnsConfig: {options: [{value: "2"}]}`, "dnsConfig.options[0]:Required"},
		{"a node and a gate", "nodeName: a, schedulingGates: [{name: wait}]", "nodeName:Forbidden"},
		{"Linux", "os: {name: linux}, securityContext: {runAsUser: 1}", ""},
		{"Windows", "os: {name: windows}, securityContext: {runAsNonRoot: true}", ""},
		{"a user ID on Windows", "os: {name: windows}, securityContext: {runAsUser: 1}", "os:?"},
		{"no system", "os: {name: Linux}", "os:NotSupported"},
	})
	podSpec.on("1.36").run(t, []row{{"a zero before an address in 1.36", "hostAliases: [{ip: 192.0.2.01}]", "hostAliases[0].ip:Invalid"}})
}

func TestContainer(t *testing.T) {
	container.run(t, []row{
		{"a pull policy in lower case", "imagePullPolicy: always", "imagePullPolicy:NotSupported"},
		{"no message policy", "terminationMessagePolicy: Logs", "terminationMessagePolicy:NotSupported"},
		{"the first and the last port", "ports: [{containerPort: 1}, {containerPort: 65535, hostPort: 65535}]", ""},
		{"no port", "ports: [{name: http}]", "ports[0].containerPort:Required"},
		{"beyond the last port", "ports: [{containerPort: 65536, hostPort: 65536}]", "ports[0].containerPort:Invalid ports[0].hostPort:Invalid"},
		{"HTTP as a protocol", "ports: [{containerPort: 80, protocol: HTTP}]", "ports[0].protocol:NotSupported"},
		{"the longest port name", "ports: [{containerPort: 80, name: " + letters(15) + "}]", ""},
		{"a longer port name", "ports: [{containerPort: 80, name: " + letters(16) + "}]", "ports[0].name:Invalid"},
		{"a port name of digits", `ports: [{containerPort: 80, name: "80"}]`, "ports[0].name:Invalid"},
		{"a port name that starts with a digit", "ports: [{containerPort: 80, name: 80-tcp}]", ""},
		{"two dashes in a port name", "ports: [{containerPort: 80, name: a--b}]", "ports[0].name:Invalid"},
		{"a port name twice", "ports: " + list(2, "{containerPort: 8#, name: http}"), "ports[1].name:Duplicate"},
		{"a request above its limit", "resources: {requests: {cpu: 2}, limits: {cpu: 1}}", "resources.requests:Invalid"},
		{"a resize policy", "resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]", ""},
		{"a resize policy twice", "resizePolicy: " + list(2, "{resourceName: cpu, restartPolicy: NotRequired}"), "resizePolicy[1]:Duplicate"},
		{"a resize policy for a disk", "resizePolicy: [{resourceName: storage, restartPolicy: NotRequired}]", "resizePolicy:NotSupported"},
	})
	const probe = "{tcpSocket: {port: 80}}"
	initContainer.run(t, []row{
		{"a probe in an init container", "readinessProbe: " + probe, "readinessProbe:Forbidden"},
		{"a hook in an init container", "lifecycle: {}", "lifecycle:Forbidden"},
		{"a probe in a sidecar", "restartPolicy: Always, readinessProbe: " + probe, ""},
		{"an empty probe in a sidecar", "restartPolicy: Always, startupProbe: {}", "startupProbe:Required"},
	})
}

func TestRestartRules(t *testing.T) {
	rules := func(n int, action, codes string) string {
		return "restartPolicyRules: " + list(n, "{action: "+action+", exitCodes: {operator: In, values: "+codes+"}}")
	}
	const never = "restartPolicy: Never, "
	one := rules(1, "Restart", "[42]")
	container.on("1.35").run(t, []row{
		{"a rule", never + one, ""},
		{"a rule without a policy", one, "restartPolicy:Required"},
		{"no policy", "restartPolicy: Sometimes", "restartPolicy:NotSupported"},
		{"20 rules", never + rules(20, "Restart", "[#]"), ""},
		{"255 codes", never + rules(1, "Restart", list(255, "#")), ""},
		{"no codes", never + "restartPolicyRules: [{action: Restart}]", "restartPolicyRules[0].exitCodes:Required"},
		{"no operator", never + "restartPolicyRules: [{action: Restart, exitCodes: {values: [1]}}]", "restartPolicyRules[0].exitCodes.operator:NotSupported"},
		{"all containers in 1.35", never + rules(1, "RestartAllContainers", "[1]"), "restartPolicyRules[0].action:NotSupported"},
	})
	container.on("1.37").run(t, []row{
		{"all containers in 1.37", never + rules(1, "RestartAllContainers", "[1]"), ""},
		{"21 rules", never + rules(21, "Restart", "[#]"), "restartPolicyRules:TooMany"},
		{"256 codes", never + rules(1, "Restart", list(256, "#")), "restartPolicyRules[0].exitCodes.values:TooMany"},
	})
	initContainer.on("1.35").run(t, []row{{"a sidecar in 1.35", "restartPolicy: Always, " + one, "restartPolicyRules:Forbidden"}})
	initContainer.on("1.36").run(t, []row{{"a sidecar in 1.36", "restartPolicy: Always, " + one, ""}})
	container.on("1.34").run(t, []row{{"1.34 drops them", "restartPolicy: Sometimes, " + one, ""}})
	initContainer.on("1.34").run(t, []row{{"1.34 drops an init container's", "restartPolicy: Sometimes", ""}})
	container.on("1.33").run(t, []row{{"1.33 refuses a policy", "restartPolicy: Never", "restartPolicy:Forbidden"}})
	initContainer.on("1.33").run(t, []row{{"1.33 knows only Always", "restartPolicy: Never", "restartPolicy:NotSupported"}})
	container.run(t, []row{
		{"no release, and all take them", never + one, ""},
		{"no release, and only 1.34 takes them", one, "restartPolicy:?"},
	})
}

func TestEnv(t *testing.T) {
	container.run(t, []row{
		{"odd names, and one twice", "env: [{name: 1 a.b}, {name: A}, {name: A}]", ""},
		{"no name", "env: [{value: a}]", "env[0].name:Required"},
		{"an equals sign", "env: [{name: A=b}]", "env[0].name:Invalid"},
		{"all of a ConfigMap and a Secret", "envFrom: [{prefix: A_, configMapRef: {name: a}}, {secretRef: {name: b-}}]", ""},
		{"all of nothing", "envFrom: [{prefix: A}]", "envFrom:Invalid"},
		{"all of both at once", "envFrom: [{configMapRef: {name: a}, secretRef: {name: b}}]", "envFrom:Invalid"},
		{"all of a Secret without a name", "envFrom: [{secretRef: {}}]", "envFrom[0].secretRef.name:Required"},
		{"all of a ConfigMap in capitals", "envFrom: [{configMapRef: {name: A}}]", "envFrom[0].configMapRef.name:Invalid"},
		{"a value and a source", "env: [{name: A, value: a, valueFrom: {secretKeyRef: {name: a, key: b}}}]", "env[0].valueFrom:Invalid"},
	})
	table{frame: podHead + "spec: {containers: [{name: app, image: app, env: [{name: A, valueFrom: {%s}}]}]}}", at: "spec.containers[0].env[0].valueFrom"}.run(t, []row{
		{"no source", "", ":Invalid"},
		{"two sources", "secretKeyRef: {name: a, key: b}, configMapKeyRef: {name: a, key: b}", ":Invalid"},
		{"a key in capitals", "configMapKeyRef: {name: a.b, key: DB_URL.txt}", ""},
		{"no key and no name", "secretKeyRef: {}", ".secretKeyRef.name:Invalid .secretKeyRef.key:Required"},
		{"a slash in a key", "secretKeyRef: {name: a, key: a/b}", ".secretKeyRef.key:Invalid"},
		{"the pod's address", "fieldRef: {apiVersion: v1, fieldPath: status.podIP}", ""},
		{"the old name of the node", "fieldRef: {fieldPath: spec.host}", ""},
		{"one label", `fieldRef: {fieldPath: "metadata.labels['app']"}`, ""},
		{"one annotation", `fieldRef: {fieldPath: "metadata.annotations['Example.com/a']"}`, ""},
		{"a label that is none", `fieldRef: {fieldPath: "metadata.labels['a b']"}`, ".fieldRef:Invalid"},
		{"all labels", "fieldRef: {fieldPath: metadata.labels}", ".fieldRef.fieldPath:NotSupported"},
		{"no field", "fieldRef: {fieldPath: status.podIp}", ".fieldRef.fieldPath:Invalid"},
		{"no path", "fieldRef: {}", ".fieldRef.fieldPath:Required"},
		{"another version", "fieldRef: {apiVersion: v2, fieldPath: status.podIP}", ".fieldRef.fieldPath:Invalid"},
		{"millicores", "resourceFieldRef: {resource: limits.cpu, divisor: 1m}", ""},
		{"huge pages", "resourceFieldRef: {resource: limits.hugepages-2Mi, divisor: 1Mi}", ""},
		{"cpu in mebibytes", "resourceFieldRef: {resource: limits.cpu, divisor: 1Mi}", ".resourceFieldRef.divisor:Invalid"},
		{"memory in halves", "resourceFieldRef: {resource: limits.memory, divisor: 2Mi}", ".resourceFieldRef.divisor:Invalid"},
		{"a resource without a side", "resourceFieldRef: {resource: cpu}", ".resourceFieldRef.resource:NotSupported"},
		{"a file", "fileKeyRef: {volumeName: a, path: b, key: c}", ".fileKeyRef:?"},
	})
}

func TestProbesAndHooks(t *testing.T) {
	const tcp = "tcpSocket: {port: 80}"
	container.run(t, []row{
		{"no handler", "livenessProbe: {periodSeconds: 5}", "livenessProbe:Required"},
		{"two handlers", "livenessProbe: {exec: {command: [a]}, " + tcp + "}", "livenessProbe.tcpSocket:Forbidden"},
		{"no command", "livenessProbe: {exec: {}}", "livenessProbe.exec.command:Required"},
		{"a port by a name that no port has", "livenessProbe: {httpGet: {port: http}}", ""},
		{"a port in quotes", `livenessProbe: {httpGet: {port: "80"}}`, "livenessProbe.httpGet.port:Invalid"},
		{"no port", "livenessProbe: {httpGet: {path: /}}", "livenessProbe.httpGet.port:Invalid"},
		{"a scheme in lower case", "livenessProbe: {httpGet: {port: 80, scheme: http}}", "livenessProbe.httpGet.scheme:NotSupported"},
		{"a colon in a header", `livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: "Host:", value: a}]}}`, "livenessProbe.httpGet.httpHeaders:Invalid"},
		{"gRPC beyond the last port", "startupProbe: {grpc: {port: 65536}}", "startupProbe.grpc.port:Invalid"},
		{"zeros, which get defaults", "livenessProbe: {" + tcp + ", periodSeconds: 0, timeoutSeconds: 0, successThreshold: 0}", ""},
		{"negative times", "readinessProbe: {" + tcp + ", initialDelaySeconds: -1, failureThreshold: -1}", "readinessProbe.initialDelaySeconds:Invalid readinessProbe.failureThreshold:Invalid"},
		{"two successes to be ready", "readinessProbe: {" + tcp + ", successThreshold: 2}", ""},
		{"one success to be alive", "livenessProbe: {" + tcp + ", successThreshold: 1, terminationGracePeriodSeconds: 1}", ""},
		{"two successes to be alive", "livenessProbe: {" + tcp + ", successThreshold: 2}", "livenessProbe.successThreshold:Invalid"},
		{"a grace period of 0", "startupProbe: {" + tcp + ", terminationGracePeriodSeconds: 0}", "startupProbe.terminationGracePeriodSeconds:Invalid"},
		{"a grace period for readiness", "readinessProbe: {" + tcp + ", terminationGracePeriodSeconds: 5}", "readinessProbe.terminationGracePeriodSeconds:Invalid"},
		{"an empty hook", "lifecycle: {postStart: {}}", "lifecycle.postStart:Required"},
		{"no sleep", "lifecycle: {preStop: {sleep: {seconds: 0}}}", ""},
		{"a sleep as long as the grace period", "lifecycle: {preStop: {sleep: {seconds: 30}}}", ""},
		{"a longer sleep", "lifecycle: {preStop: {sleep: {seconds: 31}}}", "lifecycle.preStop.sleep:Invalid"},
		{"a command and a sleep", "lifecycle: {preStop: {exec: {command: [a]}, sleep: {seconds: 31}}}", "lifecycle.preStop.sleep:Forbidden"},
	})
}

func TestMounts(t *testing.T) {
	mount := func(fields string) string { return "volumeMounts: [{name: data, mountPath: /data, " + fields + "}]" }
	container.run(t, []row{
		{"no such volume", "volumeMounts: [{name: date, mountPath: /a}]", "volumeMounts[0].name:NotFound"},
		{"no path", "volumeMounts: [{name: data}]", "volumeMounts[0].mountPath:Required"},
		{"one volume at two paths", "volumeMounts: " + list(2, "{name: data, mountPath: /a#}"), ""},
		{"one path twice", "volumeMounts: " + list(2, "{name: data, mountPath: /a}"), "volumeMounts[1].mountPath:Invalid"},
		{"dots within a name", mount("subPath: a..b"), ""},
		{"an absolute subPath", mount("subPath: /a"), "volumeMounts.subPath:Invalid"},
		{"a step back", mount("subPathExpr: a/../b"), "volumeMounts.subPathExpr:Invalid"},
		{"both subPaths", mount("subPath: a, subPathExpr: b"), "volumeMounts[0].subPathExpr:Invalid"},
		{"both ways", mount("mountPropagation: Bidirectional"), "volumeMounts.mountPropagation:Forbidden"},
		{"both ways, privileged", "securityContext: {privileged: true}, " + mount("mountPropagation: Bidirectional"), ""},
		{"not recursive, and writable", mount("recursiveReadOnly: Disabled"), ""},
		{"recursive and writable", mount("recursiveReadOnly: IfPossible"), "volumeMounts.recursiveReadOnly:Forbidden"},
		{"recursive", mount("readOnly: true, recursiveReadOnly: Enabled, mountPropagation: None"), ""},
		{"recursive and propagated", mount("readOnly: true, recursiveReadOnly: Enabled, mountPropagation: HostToContainer"), "volumeMounts.recursiveReadOnly:Forbidden"},
		{"a claim as a device", "volumeDevices: [{name: disk, devicePath: /dev/a}]", ""},
		{"a folder as a device", "volumeDevices: [{name: data, devicePath: /dev/a}]", "volumeDevices[0].name:Invalid"},
		{"a device twice", "volumeDevices: " + list(2, "{name: disk, devicePath: /dev/a}"), "volumeDevices[1].name:Invalid volumeDevices[1].devicePath:Invalid"},
	})
}

func TestVolumes(t *testing.T) {
	const claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	const ephemeral = "ephemeral: {volumeClaimTemplate: {" + claim + "}}"
	volume := table{frame: podHead + "spec: {" + app + ", volumes: [{name: data, %s}]}}", at: "spec.volumes[0]."}
	volume.run(t, []row{
		{"two types", "emptyDir: {}, secret: {secretName: a}", "secret:Forbidden"},
		{"a negative size", "emptyDir: {sizeLimit: -1}", "emptyDir.sizeLimit:Forbidden"},
		{"a host's folder", "hostPath: {path: /a, type: DirectoryOrCreate}", ""},
		{"a host's folder without a path", "hostPath: {}", "hostPath.path:Required"},
		{"a step back on the host", "hostPath: {path: /a/.., type: Folder}", "hostPath.path:Invalid hostPath.type:NotSupported"},
		{"no Secret", "secret: {}", "secret.secretName:Required"},
		{"no ConfigMap", "configMap: {}", "configMap.name:Required"},
		{"no claim", "persistentVolumeClaim: {}", "persistentVolumeClaim.claimName:Required"},
		{"the widest mode", "configMap: {name: a, defaultMode: 511, items: [{key: a, path: a/b, mode: 0}]}", ""},
		{"a wider mode", "configMap: {name: a, defaultMode: 512, items: [{key: a, path: a, mode: -1}]}", "configMap.defaultMode:Invalid configMap.items[0].mode:Invalid"},
		{"an empty item", "secret: {secretName: a, items: [{}]}", "secret.items[0].key:Required secret.items[0].path:Required"},
		{"a file that starts with two dots", "secret: {secretName: a, items: [{key: a, path: ..a}]}", "secret.items[0].path:Invalid"},
		{"a share", "nfs: {server: files, path: /a}", ""},
		{"a relative share on no server", "nfs: {path: a}", "nfs.server:Required nfs.path:Invalid"},
		{"the pod's labels", "downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.labels}}]}", ""},
		{"the pod's node", "downwardAPI: {items: [{path: a, fieldRef: {fieldPath: spec.nodeName}}]}", "downwardAPI.fieldRef.fieldPath:NotSupported"},
		{"a file of nothing", "downwardAPI: {items: [{path: a}]}", "downwardAPI:Required"},
		{"the limit of no container", "downwardAPI: {items: [{path: a, resourceFieldRef: {resource: limits.cpu}}]}", "downwardAPI.resourceFieldRef.containerName:Required"},
		{"the shortest token", "projected: {sources: [{serviceAccountToken: {path: a, expirationSeconds: 600}}]}", ""},
		{"a shorter token", "projected: {sources: [{serviceAccountToken: {path: a, expirationSeconds: 599}}]}", "projected.sources[0].serviceAccountToken.expirationSeconds:Invalid"},
		{"two sources in one", "projected: {sources: [{secret: {name: a}, configMap: {name: b}}]}", "projected.sources[0]:Forbidden"},
		{"one file twice", "projected: {sources: " + list(2, "{secret: {name: a#, items: [{key: a, path: a}]}}") + "}", "projected:Invalid"},
		{"a driver in capitals", "csi: {driver: Example.com}", ""},
		{"a long driver", "csi: {driver: " + letters(64) + ", nodePublishSecretRef: {}}", "csi.driver:TooLong csi.nodePublishSecretRef.name:Required"},
		{"an ephemeral claim", ephemeral, ""},
		{"no template", "ephemeral: {}", "ephemeral.volumeClaimTemplate:Required"},
		{"a template with a name", "ephemeral: {volumeClaimTemplate: {metadata: {name: a}, " + claim + "}}", "ephemeral.volumeClaimTemplate.metadata.name:Forbidden"},
		{"a type that has no rules here", "azureFile: {secretName: a, shareName: b}", "azureFile:?"},
		{"an image before 1.35", "image: {reference: a}", "image:?"},
	})
	volume.on("1.35").run(t, []row{
		{"an image", "image: {reference: a}", ""},
		{"an image's pull policy", "image: {reference: a, pullPolicy: always}", "image.pullPolicy:NotSupported"},
	})
	podSpec.run(t, []row{
		{"a name twice", "volumes: [{name: a}, {name: a}]", "volumes[1].name:Duplicate"},
		{"a dot in a name", "volumes: [{name: tls.crt}]", "volumes[0].name:Invalid"},
		{"the claim of an ephemeral volume", "volumes: [{name: a, " + ephemeral + "}, {name: b, persistentVolumeClaim: {claimName: web-a}}]", "volumes[1].persistentVolumeClaim.claimName:Invalid"},
	})
	table{frame: "{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {" + app + ", volumes: [{name: a, " + ephemeral + "}]}}"}.run(t, []row{
		{"the longest name of a claim", letters(251), ""},
		{"a longer name of a claim", letters(252), "spec.volumes[0].name:Invalid"},
	})
}

func TestSecurityContexts(t *testing.T) {
	const at = "securityContext."
	podSpec.run(t, []row{
		{"the least and the greatest IDs", "securityContext: {runAsUser: 0, runAsGroup: 2147483647, fsGroup: 0, supplementalGroups: [0]}", ""},
		{"IDs beyond them", "securityContext: {runAsUser: -1, fsGroup: 2147483648, supplementalGroups: [1, -1]}", at + "runAsUser:Invalid " + at + "fsGroup:Invalid " + at + "supplementalGroups[1]:Invalid"},
		{"no policy for groups", "securityContext: {fsGroupChangePolicy: Never, supplementalGroupsPolicy: All}", at + "fsGroupChangePolicy:NotSupported " + at + "supplementalGroupsPolicy:NotSupported"},
		{"processes shared twice", "hostPID: true, shareProcessNamespace: true", at + "shareProcessNamespace:Invalid"},
		{"own users and the host's network", "hostUsers: false, hostNetwork: true, hostPID: true", "hostNetwork:Forbidden HostPID:Forbidden"},
		{"a sysctl with slashes", `securityContext: {sysctls: [{name: net/core/somaxconn, value: "1"}]}`, ""},
		{"a sysctl in capitals", "securityContext: {sysctls: [{name: Net.a}]}", at + "sysctls[0].name:Invalid"},
		{"a sysctl twice", "securityContext: {sysctls: [{name: net.a}, {name: net.a}]}", at + "sysctls[1].name:Duplicate"},
		{"a sysctl of the host's network", "hostNetwork: true, securityContext: {sysctls: [{name: net.a}, {name: kernel.sem}]}", at + "sysctls[0].name:Invalid"},
		{"a sysctl of the host's IPC", "hostIPC: true, securityContext: {sysctls: [{name: net.a}, {name: kernel.sem}]}", at + "sysctls[1].name:Invalid"},
		{"SELinux by a mount option", "securityContext: {seLinuxChangePolicy: MountOption}", at + "seLinuxChangePolicy:?"},
	})
	table{frame: podHead + "spec: {containers: [{name: app, image: app, securityContext: {%s}}]}}", at: "spec.containers[0].securityContext"}.run(t, []row{
		{"privileged without escalation", "privileged: true, allowPrivilegeEscalation: false", ":Invalid"},
		{"CAP_SYS_ADMIN without escalation", "capabilities: {add: [CAP_SYS_ADMIN]}, allowPrivilegeEscalation: false", ":Invalid"},
		{"SYS_ADMIN without escalation", "capabilities: {add: [SYS_ADMIN]}, allowPrivilegeEscalation: false", ""},
		{"an unmasked proc with the host's users", "procMount: Unmasked", ".procMount:Invalid"},
		{"seccomp without a type", "seccompProfile: {}", ".seccompProfile.type:Required"},
		{"seccomp without its file", "seccompProfile: {type: Localhost}", ".seccompProfile.localhostProfile:Required"},
		{"seccomp with an absolute file", "seccompProfile: {type: Localhost, localhostProfile: /a}", ".seccompProfile.localhostProfile:Invalid"},
		{"seccomp with a needless file", "seccompProfile: {type: RuntimeDefault, localhostProfile: a}", ".seccompProfile.localhostProfile:Invalid"},
		{"AppArmor with its profile", "appArmorProfile: {type: Localhost, localhostProfile: a}", ""},
		{"AppArmor with a padded profile", `appArmorProfile: {type: Localhost, localhostProfile: " a"}`, ".appArmorProfile.localhostProfile:Invalid"},
		{"a Windows host process", "windowsOptions: {hostProcess: true}", ".windowsOptions.hostProcess:?"},
	})
}

func TestPodUpdate(t *testing.T) {
	podSpec.over("priority: 5, preemptionPolicy: Never").run(t, []row{{"a priority that is left out", "", ""}, {"another priority", "priority: 6", "spec:Forbidden"}})
	podSpec.over("resources: {limits: {cpu: 1}, requests: {cpu: 1}}").run(t, []row{{"a pod-level default that is left out", "resources: {limits: {cpu: 1}}", ""}})
	podSpec.over("schedulingGates: [{name: a}]").run(t, []row{{"a gate twice", "schedulingGates: [{name: a}, {name: a}]", "schedulingGates[1]:Duplicate"}})
	const tolerated = "tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]"
	wholeSpec.over(app).run(t, []row{
		{"nothing", app, ""},
		{"a default written out", app + ", restartPolicy: Always, dnsPolicy: ClusterFirst", ""},
		{"an image", "containers: [{name: app, image: other}]", ""},
		{"no image", "containers: [{name: app, imagePullPolicy: Always}]", "containers[0].image:Required"},
		{"a command", "containers: [{name: app, image: app, command: [a]}]", "spec:Forbidden"},
		{"a container more", "containers: " + list(2, "{name: a#, image: app}"), "containers:Forbidden"},
		{"an init container more", app + ", initContainers: [{name: a, image: a}]", "initContainers:Forbidden"},
		{"a first deadline", app + ", activeDeadlineSeconds: 5", ""},
		{"a toleration more", app + ", " + tolerated, ""},
		{"a gate more", app + ", schedulingGates: [{name: a}]", "schedulingGates[0].name:Forbidden"},
	})
	podSpec.over("activeDeadlineSeconds: 5").run(t, []row{
		{"an earlier deadline", "activeDeadlineSeconds: 4", ""},
		{"the same deadline", "activeDeadlineSeconds: 5", ""},
		{"a later deadline", "activeDeadlineSeconds: 6", "activeDeadlineSeconds:Invalid"},
		{"no deadline", "", "activeDeadlineSeconds:Invalid"},
	})
	podSpec.over(tolerated).run(t, []row{
		{"a toleration for longer", "tolerations: [{key: a, operator: Exists, effect: NoExecute}]", ""},
		{"a toleration less", "", "tolerations:Forbidden"},
	})
	podSpec.over("schedulingGates: [{name: a}]").run(t, []row{
		{"a gate less", "", ""},
		{"a node selector behind a gate", "nodeSelector: {a: b}", "spec:?"},
	})
}
