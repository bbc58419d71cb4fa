package admission_test

import "testing"

const (
	selects  = "selector: {matchLabels: {app: web}}"
	template = "template: {metadata: {labels: {app: web}}, spec: {" + app + "}}"
	oneGi    = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"
)

// specOf is a table for the spec of an object named web, which starts with some fields.
func specOf(apiVersion, kind, start string) table {
	return table{frame: "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: web}, spec: {" + start + "%s}}", at: "spec."}
}

func templateWith(fields string) string {
	return "template: {metadata: {labels: {app: web}}, spec: {" + fields + "}}"
}

func TestWhatAllReplicatedWorkloadsMeet(t *testing.T) {
	for _, kind := range []string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			spec := specOf("apps/v1", kind, "")
			spec.run(t, []row{
				{"the least", selects + ", " + template, ""},
				{"a selector of other pods", "selector: {matchLabels: {app: db}}, " + template, "template.metadata.labels:Invalid"},
				{"an empty selector", "selector: {}, " + template, "selector:Invalid"},
				{"a negative wait", selects + ", minReadySeconds: -1, " + template, "minReadySeconds:Invalid"},
				{"no image", selects + ", " + templateWith("containers: [{name: app}]"), "template.spec.containers[0].image:Required"},
				{"a space after the image, which only a pod may not have", selects + ", " + templateWith(`containers: [{name: app, image: "app "}]`), ""},
				{"a negative limit", selects + ", " + templateWith("containers: [{name: a, image: a, resources: {limits: {cpu: -1}}}]"), "template.spec.containers[0].resources.limits[cpu]:Invalid"},
				{"pods that end", selects + ", " + templateWith(app+", restartPolicy: Never"), "template.spec.restartPolicy:NotSupported"},
				{"pods with a deadline", selects + ", " + templateWith(app+", activeDeadlineSeconds: 5"), "template.spec.activeDeadlineSeconds:Forbidden"},
			})
			spec.over(selects+", "+template).run(t, []row{
				{"another image", selects + ", " + templateWith("containers: [{name: app, image: other}]"), ""},
				{"another selector", "selector: {matchExpressions: [{key: app, operator: Exists}]}, " + template, map[bool]string{true: "spec:Forbidden", false: "selector:Invalid"}[kind == "StatefulSet"]},
			})
		})
	}
	specOf("v1", "ReplicationController", "").run(t, []row{
		{"a controller selects its template's labels", template, ""},
		{"a controller without a template", "selector: {app: web}", "template:Required"},
		{"a controller without an image", templateWith("containers: [{name: app}]"), "template.spec.containers[0].image:Required"},
	})
}

func TestDeployment(t *testing.T) {
	const at = "strategy.rollingUpdate"
	rolling := func(fields string) string { return "strategy: {rollingUpdate: {" + fields + "}}" }
	specOf("apps/v1", "Deployment", selects+", "+template+", ").run(t, []row{
		{"no replicas and no history", "replicas: 0, revisionHistoryLimit: 0", ""},
		{"fewer than none", "replicas: -1, revisionHistoryLimit: -1", "replicas:Invalid revisionHistoryLimit:Invalid"},
		{"ready just before the deadline", "minReadySeconds: 599", ""},
		{"ready at the deadline", "minReadySeconds: 600", "progressDeadlineSeconds:Invalid"},
		{"all at once", rolling("maxSurge: 200%, maxUnavailable: 100%"), ""},
		{"more than all unavailable", rolling("maxUnavailable: 101%"), at + ".maxUnavailable:Invalid"},
		{"no surge", rolling("maxSurge: 0"), ""},
		{"no way to move", rolling("maxSurge: 0%, maxUnavailable: 0"), at + ".maxUnavailable:Invalid"},
		{"a number in quotes", rolling(`maxSurge: "1"`), at + ".maxSurge:Invalid"},
		{"a negative surge", rolling("maxSurge: -1"), at + ".maxSurge:Invalid"},
		{"Recreate", "strategy: {type: Recreate}", ""},
		{"Recreate with a surge", "strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}", at + ":Forbidden"},
		{"no strategy", "strategy: {type: Rolling}", "strategy:NotSupported"},
	})
	specOf("apps/v1", "Deployment", "").run(t, []row{{"no selector", template, "selector:Required template.metadata.labels:Invalid"}})
}

func TestDaemonSet(t *testing.T) {
	const at = "updateStrategy.rollingUpdate"
	rolling := func(fields string) string { return "updateStrategy: {rollingUpdate: {" + fields + "}}" }
	specOf("apps/v1", "DaemonSet", selects+", "+template+", ").run(t, []row{
		{"a surge alone", rolling("maxSurge: 1, maxUnavailable: 0"), ""},
		{"a surge beside the default", rolling("maxSurge: 1"), at + ".maxSurge:Invalid"},
		{"no way to move", rolling("maxUnavailable: 0"), at + ".maxUnavailable:Required"},
		{"a surge of more than all", rolling("maxSurge: 101%, maxUnavailable: 0"), at + ".maxSurge:Invalid"},
		{"OnDelete", "updateStrategy: {type: OnDelete, rollingUpdate: {}}", ""},
		{"Recreate", "updateStrategy: {type: Recreate}", "updateStrategy:NotSupported"},
	})
}

func TestStatefulSet(t *testing.T) {
	const claims = "volumeClaimTemplates: [{metadata: {name: data}, spec: {" + oneGi + "}}]"
	const sizeless = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}]"
	set, bare := specOf("apps/v1", "StatefulSet", selects+", "+template+", "), specOf("apps/v1", "StatefulSet", selects+", ")
	set.run(t, []row{
		{"Parallel", "podManagementPolicy: Parallel, ordinals: {start: 0}, serviceName: web", ""},
		{"no policy", "podManagementPolicy: parallel", "podManagementPolicy:Invalid"},
		{"a negative start", "ordinals: {start: -1}", "ordinals.start:Invalid"},
		{"a dot in the Service", "serviceName: a.b", "serviceName:Invalid"},
		{"no way to retain", "persistentVolumeClaimRetentionPolicy: {whenScaled: Keep}", "persistentVolumeClaimRetentionPolicy.whenScaled:NotSupported"},
		{"a negative partition", "updateStrategy: {rollingUpdate: {partition: -1}}", "updateStrategy.rollingUpdate.partition:Invalid"},
		{"OnDelete with a partition", "updateStrategy: {type: OnDelete, rollingUpdate: {partition: 0}}", "updateStrategy.rollingUpdate:Invalid"},
		{"Recreate", "updateStrategy: {type: Recreate}", "updateStrategy:Invalid"},
		{"none unavailable, which is dropped", "updateStrategy: {rollingUpdate: {maxUnavailable: 0}}", ""},
		{"a claim without a size", sizeless, "volumeClaimTemplates[0].spec.resources[storage]:Required"},
	})
	set.on("1.37").run(t, []row{{"none unavailable in 1.37", "updateStrategy: {rollingUpdate: {maxUnavailable: 0}}", "updateStrategy.rollingUpdate.maxUnavailable:Invalid"}})
	mounts := templateWith("containers: [{name: app, image: app, volumeMounts: [{name: data, mountPath: /data}]}]")
	bare.run(t, []row{
		{"a mount of a claim", mounts + ", " + claims, ""},
		{"a mount of nothing", mounts, "template.spec.containers[0].volumeMounts[0].name:NotFound"},
	})
	bare.on("1.33").run(t, []row{
		{"1.33 stores a template that makes no pod", mounts, ""},
		{"1.33 stores a template that makes no claim", template + ", " + sizeless, ""},
	})
	set.on("1.32").run(t, []row{{"a dot in the Service in 1.32", "serviceName: a.b", ""}})
	set.over(claims).run(t, []row{
		{"more replicas and less history", claims + ", replicas: 3, revisionHistoryLimit: 2", ""},
		{"a claim less", "", "spec:Forbidden"},
		{"a Service", claims + ", serviceName: web", "spec:Forbidden"},
	})
	set.on("1.32").over(claims).run(t, []row{{"less history in 1.32", claims + ", revisionHistoryLimit: 2", "spec:Forbidden"}})
	set.on("1.37").over(claims).run(t, []row{{"a claim less in 1.37", "", "volumeClaimTemplates:Invalid"}})
}

const jobTemplate = "template: {spec: {restartPolicy: Never, " + app + "}}"

func TestJob(t *testing.T) {
	const indexed, rule = "completionMode: Indexed, completions: 5, ", "podFailurePolicy.rules[0]"
	failure := func(rule string) string { return "podFailurePolicy: {rules: [" + rule + "]}" }
	codes := func(fields string) string { return failure("{action: Ignore, onExitCodes: {" + fields + "}}") }
	success := func(rule string) string { return indexed + "successPolicy: {rules: [{" + rule + "}]}" }
	specOf("batch/v1", "Job", jobTemplate+", ").run(t, []row{
		{"zeros", "parallelism: 0, completions: 0, backoffLimit: 0, ttlSecondsAfterFinished: 0, activeDeadlineSeconds: 0", ""},
		{"negatives", "parallelism: -1, backoffLimit: -1, ttlSecondsAfterFinished: -1", "parallelism:Invalid backoffLimit:Invalid ttlSecondsAfterFinished:Invalid"},
		{"a manager", "managedBy: example.com/queue", ""},
		{"a manager without a domain", "managedBy: queue", "managedBy:Invalid"},
		{"a manual selector that is missing", "manualSelector: true", "selector:Required template.metadata.labels:Invalid"},
		{"Indexed without completions", "completionMode: Indexed, parallelism: 2", "completions:Required"},
		{"the most at once", indexed + "parallelism: 100000", ""},
		{"more at once", indexed + "parallelism: 100001", "parallelism:Invalid"},
		{"a limit for each index of none", "backoffLimitPerIndex: 1", "backoffLimitPerIndex:Invalid"},
		{"all indexes may fail", indexed + "backoffLimitPerIndex: 0, maxFailedIndexes: 5", ""},
		{"more indexes may fail", indexed + "backoffLimitPerIndex: 0, maxFailedIndexes: 6", "maxFailedIndexes:Invalid"},
		{"failed indexes without a limit", indexed + "maxFailedIndexes: 1", "backoffLimitPerIndex:Required"},
		{"success of up to the last index", success(`succeededIndexes: "0,2-4", succeededCount: 4`), ""},
		{"success of more than are listed", success(`succeededIndexes: "0,2-4", succeededCount: 5`), "successPolicy.rules[0].succeededCount:Invalid"},
		{"success beyond the last index", success(`succeededIndexes: "5"`), "successPolicy.rules[0].succeededIndexes:Invalid"},
		{"success of falling indexes", success(`succeededIndexes: "2,1"`), "successPolicy.rules[0].succeededIndexes:Invalid"},
		{"success of nothing", success(""), "successPolicy.rules[0]:Required"},
		{"a disruption is ignored", failure("{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}"), ""},
		{"a rule about nothing", failure("{action: Ignore}"), rule + ":Invalid"},
		{"an index fails in a Job without any", failure("{action: FailIndex, onPodConditions: [{type: A}]}"), rule + ".action:Invalid"},
		{"20 rules", "podFailurePolicy: {rules: " + list(20, "{action: Count, onPodConditions: [{type: A#}]}") + "}", ""},
		{"21 rules", "podFailurePolicy: {rules: " + list(21, "{action: Count, onPodConditions: [{type: A#}]}") + "}", "podFailurePolicy.rules:TooMany"},
		{"any code but 0", codes("containerName: app, operator: NotIn, values: [0]"), ""},
		{"the code 0", codes("operator: In, values: [0]"), rule + ".onExitCodes.values[0]:Invalid"},
		{"falling codes", codes("operator: In, values: [2, 1]"), rule + ".onExitCodes.values:Invalid"},
		{"a code twice", codes("operator: In, values: [1, 1]"), rule + ".onExitCodes.values[1]:Duplicate"},
		{"codes of no container", codes("containerName: b, operator: In, values: [1]"), rule + ".onExitCodes.containerName:Invalid"},
		{"early replacement beside a policy", codes("operator: In, values: [1]") + ", podReplacementPolicy: TerminatingOrFailed", "podReplacementPolicy:NotSupported"},
	})
	specOf("batch/v1", "Job", "").run(t, []row{
		{"pods that never end", template, "template.spec.restartPolicy:Required"},
		{"restarts beside a policy", templateWith(app+", restartPolicy: OnFailure") + ", " + codes("operator: In, values: [1]"), "template.spec.restartPolicy:Invalid"},
		{"a selector of its own", selects + ", " + templateWith(app+", restartPolicy: Never"), "selector:Invalid"},
		{"the label of another Job", "template: {metadata: {labels: {job-name: other}}, spec: {restartPolicy: Never, " + app + "}}", "template.metadata.labels[job-name]:Invalid"},
	})
	named := func(spec string) table {
		return table{frame: "{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {" + spec + jobTemplate + "}}"}
	}
	named("").run(t, []row{{"the longest name", letters(63), ""}, {"a longer name", letters(64), "spec.template.labels:Invalid"}})
	named(indexed).run(t, []row{{"the longest name with an index", letters(61), ""}, {"a longer name with an index", letters(62), "metadata.name:Invalid"}})
}

func TestJobUpdate(t *testing.T) {
	labelled := table{
		frame: "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {suspend: true, template: {metadata: {labels: {%s}}, spec: {restartPolicy: Never, " + app + "}}}}",
		at:    "spec.template.metadata.labels", stored: "job-name: a",
	}
	labelled.run(t, []row{
		{"a label more", "job-name: a, b: c", ""},
		{"a label of the server less", "", "[job-name]:Required"},
		{"another value for it", "job-name: b", "[job-name]:Invalid"},
	})
	job := specOf("batch/v1", "Job", "manualSelector: true, "+selects+", ")
	pods := func(fields string) string { return templateWith("restartPolicy: Never, " + fields) }
	same, placed, larger := pods(app), pods(app+", nodeSelector: {a: b}"), pods("containers: [{name: app, image: app, resources: {requests: {cpu: 1}}}]")
	job.over(same).run(t, []row{
		{"more at once", same + ", completions: 1, parallelism: 3", ""},
		{"more completions", same + ", completions: 3", "completions:Invalid"},
		{"another place", placed, "template:Invalid"},
	})
	job.on("1.34").over(same).run(t, []row{{"a field that is dropped", pods("containers: [{name: app, image: app, restartPolicy: Never}]"), ""}})
	const suspended, indexed = ", suspend: true", ", completionMode: Indexed, "
	job.over(same+suspended).run(t, []row{
		{"another place while suspended", placed, ""},
		{"other requests while suspended", larger, "template:Invalid"},
	})
	job.on("1.36").over(same+suspended).run(t, []row{{"other requests while suspended in 1.36", larger, ""}})
	job.over(same+indexed+"completions: 2").run(t, []row{
		{"more indexes, all at once", same + indexed + "completions: 3, parallelism: 3", ""},
		{"more indexes alone", same + indexed + "completions: 3", "completions:Invalid"},
	})
}

func TestCronJob(t *testing.T) {
	const jobs, daily = "jobTemplate: {spec: {" + jobTemplate + "}}", `schedule: "@daily", `
	specOf("batch/v1", "CronJob", jobs+", ").run(t, []row{
		{"no schedule", "", "schedule:Required"},
		{"steps and names", `schedule: "*/15 0-23 ? JAN-DEC mon,6"`, ""},
		{"an interval", `schedule: "@every 90m"`, ""},
		{"an interval in days", `schedule: "@every 1d"`, "schedule:Invalid"},
		{"six fields", `schedule: "0 0 0 * * *"`, "schedule:Invalid"},
		{"the hour 24", `schedule: "0 24 * * *"`, "schedule:Invalid"},
		{"Sunday as 7", `schedule: "0 0 * * 7"`, "schedule:Invalid"},
		{"a zone in the schedule", `schedule: "CRON_TZ=UTC 0 0 * * *"`, "schedule:Invalid"},
		{"a zone", daily + "timeZone: Etc/GMT+1", ""},
		{"the local zone", daily + "timeZone: Local", "timeZone:Invalid"},
		{"no zone", daily + "timeZone: Europe/Bonn", "timeZone:Invalid"},
		{"no policy", daily + "concurrencyPolicy: Deny", "concurrencyPolicy:NotSupported"},
		{"negatives", daily + "startingDeadlineSeconds: -1, failedJobsHistoryLimit: -1", "startingDeadlineSeconds:Invalid failedJobsHistoryLimit:Invalid"},
	})
	specOf("batch/v1", "CronJob", daily).run(t, []row{
		{"pods that never end", "jobTemplate: {spec: {" + template + "}}", "jobTemplate.spec.template.spec.restartPolicy:Required"},
		{"a selector", "jobTemplate: {spec: {manualSelector: true, " + selects + ", " + jobTemplate + "}}", "jobTemplate.spec.selector:Invalid jobTemplate.spec.manualSelector:NotSupported"},
	})
	table{frame: "{apiVersion: batch/v1, kind: CronJob, metadata: {name: %s}, spec: {" + daily + jobs + "}}"}.run(t, []row{
		{"the longest name", letters(52), ""},
		{"a longer name", letters(53), "metadata.name:Invalid"},
	})
}

func TestAutoscaler(t *testing.T) {
	const target = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "
	autoscaler := specOf("autoscaling/v2", "HorizontalPodAutoscaler", target)
	autoscaler.run(t, []row{
		{"one replica", "maxReplicas: 1", ""},
		{"no maximum", "", "maxReplicas:Invalid"},
		{"a minimum above the maximum", "minReplicas: 3, maxReplicas: 2", "maxReplicas:Invalid"},
	})
	const queue = "{type: External, external: {metric: {name: queue}, target: {type: Value, value: 1}}}"
	autoscaler.on("1.36").run(t, []row{{"down to none", "minReplicas: 0, maxReplicas: 1, metrics: [" + queue + "]", "minReplicas:Invalid"}})
	autoscaler.on("1.37").run(t, []row{
		{"down to none in 1.37", "minReplicas: 0, maxReplicas: 1, metrics: [" + queue + "]", ""},
		{"down to none by cpu", "minReplicas: 0, maxReplicas: 1", "metrics:Forbidden"},
	})
	const groupless = "maxReplicas: 1, scaleTargetRef: {kind: Deployment, name: web}"
	bare := specOf("autoscaling/v2", "HorizontalPodAutoscaler", "")
	bare.run(t, []row{
		{"a target without a group", groupless, "scaleTargetRef.apiVersion:Invalid"},
		{"a controller, which has no group", "maxReplicas: 1, scaleTargetRef: {apiVersion: v1, kind: ReplicationController, name: web}", ""},
		{"no target", "maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1}", "scaleTargetRef.kind:Required scaleTargetRef.name:Required"},
	})
	bare.on("1.33").run(t, []row{{"a target without a group in 1.33", groupless, ""}})
	specOf("autoscaling/v1", "HorizontalPodAutoscaler", target+"maxReplicas: 1, ").run(t, []row{
		{"more than all the cpu", "targetCPUUtilizationPercentage: 200", ""},
		{"no cpu", "targetCPUUtilizationPercentage: 0", "metrics[0].resource.target.averageUtilization:Invalid"},
	})
	const half = "target: {type: Utilization, averageUtilization: 50}"
	table{frame: "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {" + target + "maxReplicas: 2, metrics: [{%s}]}}", at: "spec.metrics[0]."}.run(t, []row{
		{"cpu", "type: Resource, resource: {name: cpu, " + half + "}", ""},
		{"no type", "resource: {name: cpu, " + half + "}", "type:Required"},
		{"a type without its source", "type: Pods", "pods:Required"},
		{"a target without a value", "type: Resource, resource: {name: cpu, target: {type: Utilization}}", "resource.target.averageUtilization:Required"},
		{"a target with two values", "type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 1, averageValue: 1}}", "resource.target.averageValue:Forbidden"},
		{"no type of target", "type: Resource, resource: {name: cpu, target: {type: Percent, averageUtilization: 1}}", "resource.target.type:Invalid"},
		{"a container's cpu", "type: ContainerResource, containerResource: {name: cpu, container: app, " + half + "}", ""},
		{"no container's load", "type: ContainerResource, containerResource: {name: load, " + half + "}", "containerResource.name:Invalid containerResource.container:Required"},
		{"a value of 0", "type: Pods, pods: {metric: {name: a}, target: {type: AverageValue, averageValue: 0}}", "pods.target.averageValue:Invalid"},
		{"an object", "type: Object, object: {describedObject: {kind: Service, name: a}, metric: {name: a}, target: {type: Value, value: 1}}", ""},
		{"two external values", "type: External, external: {metric: {name: a}, target: {type: Value, value: 1, averageValue: 1}}", "external.target.value:Forbidden"},
		{"a slash in a metric", "type: External, external: {metric: {name: a/b}, target: {type: Value, value: 1}}", "external.metric.name:Invalid"},
	})
	table{frame: "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {" + target + "maxReplicas: 2, behavior: {scaleUp: {%s}}}}", at: "spec.behavior.scaleUp."}.run(t, []row{
		{"the longest times", "stabilizationWindowSeconds: 3600, policies: [{type: Pods, value: 1, periodSeconds: 1800}]", ""},
		{"longer times", "stabilizationWindowSeconds: 3601, policies: [{type: Pods, value: 1, periodSeconds: 1801}]", "stabilizationWindowSeconds:Invalid policies[0].periodSeconds:Invalid"},
		{"an empty policy", "policies: [{}]", "policies[0].type:NotSupported policies[0].value:Invalid policies[0].periodSeconds:Invalid"},
		{"no policies", "policies: []", "policies:Required"},
		{"no way to select", "selectPolicy: Most", "selectPolicy:NotSupported"},
	})
}

func TestAnUpdateMayKeepAFaultThatWasStored(t *testing.T) {
	const groupless = "spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: "
	autoscaler := table{frame: "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, %s}}"}
	autoscaler.over("metadata: {name: web, uid: a}, "+groupless+"1").run(t, []row{
		{"that fault alone", "metadata: {name: web}, " + groupless + "2", "spec.scaleTargetRef.apiVersion:?"},
		{"a new fault too", "metadata: {name: web}, " + groupless + "-1", "spec.scaleTargetRef.apiVersion:Invalid spec.maxReplicas:Invalid"},
	})
	autoscaler.over("metadata: {name: web}, "+groupless+"1").run(t, []row{
		{"no server stored it", "metadata: {name: web}, " + groupless + "2", "spec.scaleTargetRef.apiVersion:Invalid"},
	})
}
