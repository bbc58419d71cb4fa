package admission_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/taint"
)

func (tb table) with(plugins ...admission.Plugin) table {
	tb.config.Plugins = append([]admission.Plugin{}, plugins...)
	return tb
}

func annotated(key, value string) string {
	return fmt.Sprintf("Namespace default metadata: {annotations: {scheduler.alpha.kubernetes.io/%s: '%s'}}", key, value)
}

func (tb table) store(t *testing.T, pod *corev1.Pod) *corev1.PodSpec {
	t.Helper()
	stored, err := chainOf(t, tb.config, tb.policies).Pod(pod)
	require.NoError(t, err)
	return &stored.Spec
}

// tolerated returns the keys of the tolerations, but for the two that every pod gets.
func tolerated(spec *corev1.PodSpec) (keys []string) {
	for _, toleration := range spec.Tolerations {
		if toleration.Key != corev1.TaintNodeNotReady && toleration.Key != corev1.TaintNodeUnreachable {
			keys = append(keys, toleration.Key)
		}
	}
	return keys
}

func TestNamespaceLifecycle(t *testing.T) {
	const namespaces = "Namespace open\nNamespace leaving status: {phase: Terminating}\nNamespace deleted metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}"
	for _, object := range []string{"kind: ConfigMap", "kind: Pod, spec: {" + app + "}", "kind: PersistentVolumeClaim, spec: {storageClassName: a, " + oneGi + "}"} {
		in := table{frame: "{apiVersion: v1, " + object + ", metadata: {name: a, namespace: %s}}", at: "metadata.", policies: namespaces}
		in.complete().run(t, []row{
			{"an active namespace", "open", ""},
			{"one that every cluster has", "kube-system", ""},
			{"a missing one", "gone", "namespace:NamespaceMissing"},
			{"a terminating one", "leaving", "namespace:NamespaceTerminating"},
			{"one that was just deleted", "deleted", "namespace:NamespaceTerminating"},
		})
		in.run(t, []row{{"one that was not given", "gone", ""}})
	}
	anyObject.among("Namespace default status: {phase: Terminating}").run(t, []row{
		{"a cluster-wide object", "apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: a}, handler: a", ""},
	})
}

func TestServiceAccount(t *testing.T) {
	accounts := podSpec.among(`ServiceAccount build
		ServiceAccount other/deploy
		ServiceAccount strict metadata: {annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}`)
	accounts.complete().run(t, []row{
		{"an account that exists", "serviceAccountName: build", ""},
		{"the default account", "serviceAccountName: default", ""},
		{"an account of another namespace", "serviceAccountName: deploy", "serviceAccountName:ServiceAccountMissing"},
		{"the older field", "serviceAccount: deploy", "serviceAccountName:ServiceAccountMissing"},
		{"the newer field wins", "serviceAccount: deploy, serviceAccountName: build", ""},
		{"an account that limits Secrets", "serviceAccountName: strict", "serviceAccountName:?"},
	})
	accounts.run(t, []row{
		{"an account that was given", "serviceAccountName: build", ""},
		{"an account that was not", "serviceAccountName: deploy", "serviceAccountName:?"},
	})
	assert.Empty(t, accounts.complete().check(t, "serviceAccountName: deploy").NotChecked())
}

func TestPriority(t *testing.T) {
	const classes = "PriorityClass high value: 9, preemptionPolicy: Never\nPriorityClass usual value: 5, globalDefault: true"
	podSpec.among(classes).complete().run(t, []row{
		{"the value of its class", "priorityClassName: high, priority: 9", ""},
		{"another value", "priorityClassName: high, priority: 5", "priority:PriorityConflict"},
		{"another policy", "priorityClassName: high, preemptionPolicy: PreemptLowerPriority", "preemptionPolicy:PriorityConflict"},
		{"the value of the default class", "priority: 5", ""},
		{"a class of the system", "priorityClassName: system-node-critical", ""},
		{"a missing class", "priorityClassName: low", "priorityClassName:PriorityClassMissing"},
	})
	podSpec.among(classes).run(t, []row{
		{"a class that was not given", "priorityClassName: low", "priorityClassName:?"},
		{"a conflict among the classes given", "priorityClassName: high, priority: 5", "priority:PriorityConflict"},
	})
	tied := podSpec.among("PriorityClass b value: 1, globalDefault: true\nPriorityClass a value: 1, globalDefault: true")
	assert.Equal(t, "a", tied.store(t, podOf("", "")).PriorityClassName)

	class := table{frame: "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 5, %s}"}
	class.run(t, []row{{"the first default", "metadata: {name: new}, globalDefault: true", ""}})
	class.among(classes).run(t, []row{
		{"a second default", "metadata: {name: new}, globalDefault: true", "globalDefault:InvalidField"},
		{"the same default again", "metadata: {name: usual}, globalDefault: true", ""},
		{"a class beside the default", "metadata: {name: new}", ""},
	})
}

func TestRuntimeClass(t *testing.T) {
	classes := podSpec.among(`RuntimeClass plain handler: runc
		RuntimeClass kata overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {runtime: kata}}
		RuntimeClass tolerant scheduling: {tolerations: [{key: sandbox}]}`)
	classes.complete().run(t, []row{
		{"the overhead of its class", "runtimeClassName: kata, overhead: {cpu: 0.25}", ""},
		{"another overhead", "runtimeClassName: kata, overhead: {cpu: 1}", "overhead:RuntimeClassConflict"},
		{"an overhead that its class lacks", "runtimeClassName: plain, overhead: {cpu: 1}", "overhead:RuntimeClassConflict"},
		{"an overhead without a class", "overhead: {cpu: 1}", "overhead:RuntimeClassConflict"},
		{"the selector of its class", "runtimeClassName: kata, nodeSelector: {runtime: kata}", ""},
		{"another selector", "runtimeClassName: kata, nodeSelector: {runtime: runc}", "nodeSelector[runtime]:RuntimeClassConflict"},
		{"a missing class", "runtimeClassName: gone", "runtimeClassName:RuntimeClassMissing"},
	})
	classes.run(t, []row{
		{"a class that was given", "runtimeClassName: plain", ""},
		{"a class that was not", "runtimeClassName: gone, overhead: {cpu: 1}", "runtimeClassName:?"},
	})
	spec := classes.store(t, podOf("", "runtimeClassName: tolerant"))
	assert.Nil(t, spec.NodeSelector)
	assert.Equal(t, []string{"sandbox"}, tolerated(spec))
}

func TestPersistentVolumeClaimResize(t *testing.T) {
	const classes = "StorageClass grows allowVolumeExpansion: true\nStorageClass fixed allowVolumeExpansion: false\nStorageClass silent"
	const size = "spec.resources.requests.storage"
	claim := func(class string) table {
		frame := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, status: {phase: Bound, capacity: {storage: 2Gi}}, " +
			"spec: {accessModes: [ReadWriteOnce], storageClassName: '" + class + "', resources: {requests: {storage: %s}}}}"
		return table{frame: frame, stored: "2Gi", policies: classes}
	}
	claim("grows").run(t, []row{{"a class that allows it", "3Gi", ""}})
	claim("fixed").run(t, []row{{"a class that forbids it", "3Gi", size + ":ExpansionNotAllowed"}, {"the same size", "2048Mi", ""}})
	claim("silent").run(t, []row{{"a class that does not say", "3Gi", size + ":ExpansionNotAllowed"}})
	claim("").run(t, []row{{"no class", "3Gi", size + ":ExpansionNotAllowed"}})
	claim("gone").run(t, []row{{"a class that was not given", "3Gi", size + ":?"}})
	claim("gone").complete().run(t, []row{{"a missing class", "3Gi", size + ":ExpansionNotAllowed"}})

	const quota = classes + "\nResourceQuota q status: {hard: {requests.storage: 4Gi, persistentvolumeclaims: 1}, used: {requests.storage: 2Gi, persistentvolumeclaims: 1}}"
	claim("grows").among(quota).run(t, []row{{"only the growth is charged", "4Gi", ""}, {"more than the quota has", "5Gi", "spec:QuotaExceeded"}})
	claim("grows").among(classes+"\nResourceQuota q status: {hard: {requests.storage: 1Gi}}").run(t, []row{{"no growth under a quota that was not counted", "2Gi", ""}})
	assert.ErrorContains(t, claim("grows").among(classes+"\nLimitRange r spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 3Gi}}]}").check(t, "4Gi").Err(), "maximum storage")
}

func TestDefaultStorageClass(t *testing.T) {
	claim := specOf("v1", "PersistentVolumeClaim", oneGi+", ")
	claim.run(t, []row{{"no default was given", "", "storageClassName:?"}, {"a claim that names its class", "storageClassName: a", ""}})
	claim.complete().run(t, []row{{"there is no default", "", ""}})
	claim.among(policies).run(t, []row{{"the default was given", "", ""}})
}

func TestAdminAccess(t *testing.T) {
	const allowed, at = `Namespace default metadata: {labels: {resource.kubernetes.io/admin-access: "true"}}`, "devices.requests[0].adminAccess"
	const admin, user = "devices: {requests: [{name: a, exactly: {deviceClassName: gpu, adminAccess: true}}]}", "devices: {requests: [{name: a, exactly: {deviceClassName: gpu, adminAccess: false}}]}"
	claim := specOf("resource.k8s.io/v1", "ResourceClaim", "").on("1.34")
	claim.among(allowed).run(t, []row{{"a namespace that allows it", admin, ""}})
	claim.among("Namespace default").run(t, []row{
		{"a namespace without the label", admin, at + ":Forbidden"},
		{"no admin access", user, ""},
		{"alternatives have none", "devices: {requests: [{name: a, firstAvailable: [{name: b, deviceClassName: gpu}]}]}", ""},
	})
	claim.run(t, []row{{"a namespace that was not given", admin, at + ":?"}})
	claim.complete().run(t, []row{{"a namespace that is known to have no labels", admin, at + ":Forbidden"}})
	specOf("resource.k8s.io/v1", "ResourceClaimTemplate", "").on("1.34").complete().run(t, []row{{"a template", "spec: {" + admin + "}", "spec." + at + ":Forbidden"}})
}

func TestPodNodeSelector(t *testing.T) {
	selected := podSpec.among(annotated("node-selector", "pool=a,zone=b"))
	selected.with(admission.PodNodeSelector).run(t, []row{
		{"the same selector", "nodeSelector: {pool: a}", ""},
		{"a conflict", "nodeSelector: {pool: c}", "nodeSelector:NamespaceForbids"},
	})
	selected.with().run(t, []row{{"the plugin is known to be off", "nodeSelector: {pool: c}", ""}})
	selected.run(t, []row{{"the plugin may be on", "nodeSelector: {pool: c}", ":?"}})
	podSpec.among(annotated("node-selector", "pool")).with(admission.PodNodeSelector).run(t, []row{{"an annotation that is no selector", "", "nodeSelector:NamespaceForbids"}})
	pod := podOf("", "nodeSelector: {disk: ssd}")
	assert.Equal(t, map[string]string{"disk": "ssd", "pool": "a", "zone": "b"}, selected.with(admission.PodNodeSelector).store(t, pod).NodeSelector)
	assert.Nil(t, podSpec.with(admission.PodNodeSelector).store(t, podOf("", "")).NodeSelector)
}

func TestPodTolerationRestriction(t *testing.T) {
	on := podSpec.with(admission.PodTolerationRestriction)
	on.among(annotated("tolerationsWhitelist", `[{"operator": "Exists", "effect": "NoExecute"}, {"key": "pool", "operator": "Exists"}]`)).run(t, []row{
		{"a toleration that the whitelist covers", "tolerations: [{key: pool, value: a}]", ""},
		{"another toleration", "tolerations: [{key: pool}, {key: gpu}]", "tolerations[1]:NamespaceForbids"},
	})
	on.among(annotated("tolerationsWhitelist", "[]")).run(t, []row{{"an empty whitelist", "tolerations: [{key: gpu}]", ""}})
	on.among(annotated("tolerationsWhitelist", "gpu")).run(t, []row{{"a whitelist that is no JSON", "", "tolerations:NamespaceForbids"}})
	on.among(annotated("defaultTolerations", "gpu")).run(t, []row{{"defaults that are no JSON", "", "tolerations:NamespaceForbids"}})

	assert.Equal(t, []string{"pool"}, tolerated(on.among(annotated("defaultTolerations", `[{"key": "pool"}]`)).store(t, podOf("", ""))))
	pressure := []string{corev1.TaintNodeMemoryPressure}
	assert.Equal(t, pressure, tolerated(on.store(t, podOf("requests: {cpu: 1}", ""))))
	assert.Equal(t, pressure, tolerated(on.among("LimitRange r spec: {limits: [{type: Container, default: {cpu: 1}}]}").store(t, podOf("", ""))))
}

func TestExtendedResourceToleration(t *testing.T) {
	on := podSpec.with(admission.ExtendedResourceToleration)
	for name, c := range map[string]struct {
		table
		resources, spec string
		want            []string
	}{
		"a device":             {on, "limits: {a.io/gpu: 1, cpu: 1}", "", []string{"a.io/gpu"}},
		"the plugin is off":    {podSpec, "limits: {a.io/gpu: 1}", "", nil},
		"an init container's":  {on, "", "initContainers: [{name: a, image: a, resources: {limits: {a.io/gpu: 1}}}]", []string{"a.io/gpu"}},
		"tolerated already":    {on, "limits: {a.io/gpu: 1}", "tolerations: [{key: a.io/gpu, operator: Exists, effect: NoSchedule}]", []string{"a.io/gpu"}},
		"a default of a range": {on.among("LimitRange r spec: {limits: [{type: Container, default: {a.io/gpu: 1}}]}"), "", "", []string{"a.io/gpu"}},
	} {
		assert.Equal(t, c.want, tolerated(c.store(t, podOf(c.resources, c.spec))), name)
	}
	assert.Equal(t, taint.WithDefaults(nil), on.store(t, podOf("", "")).Tolerations)
	_, err := admission.New(podSpec.with("AlwaysPullImages").config)
	require.ErrorContains(t, err, `"AlwaysPullImages" is not one of`)
}

func TestPluginsOf(t *testing.T) {
	for node, want := range map[string]string{
		"status: {nodeInfo: {kubeletVersion: v1.33.1-eks-1a2b}}":  "EKS [ExtendedResourceToleration]",
		"metadata: {labels: {eks.amazonaws.com/nodegroup: a}}":    "EKS [ExtendedResourceToleration]",
		"metadata: {labels: {kubernetes.azure.com/agentpool: a}}": "AKS [ExtendedResourceToleration PodNodeSelector PodTolerationRestriction]",
		"status: {nodeInfo: {kubeletVersion: v1.33.1-gke.100}}":   "GKE [ExtendedResourceToleration]",
		"metadata: {labels: {cloud.google.com/gke-nodepool: a}}":  "GKE [ExtendedResourceToleration]",
		"status: {nodeInfo: {kubeletVersion: v1.33.1}}":           " []",
	} {
		provider, plugins := admission.PluginsOf(decode[corev1.Node](node))
		assert.Equal(t, want, fmt.Sprint(provider, " ", plugins), node)
	}
}
