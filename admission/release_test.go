package admission_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/reason"
)

func TestOlderReleases(t *testing.T) {
	const required = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0]"
	const slashed = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a/b]}]}]}}}"
	const repeated = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [app]}]"
	const underscore, ownUsers = "dnsConfig: {searches: [_a.example]}", "hostUsers: false, hostNetwork: true"
	podSpec.on("1.32").run(t, []row{
		{"1.32 takes any value in node affinity", slashed, ""},
		{"1.32 refuses an underscore in a search", underscore, "dnsConfig.searches[0]:Invalid"},
		{"1.32 drops hostUsers", ownUsers, ""},
		{"1.32 drops the policy for groups", "securityContext: {supplementalGroupsPolicy: All}", ""},
	})
	container.on("1.32").run(t, []row{
		{"1.32 refuses a sleep of 0", "lifecycle: {preStop: {sleep: {seconds: 0}}}", "lifecycle.preStop.sleep:Invalid"},
		{"1.32 drops a resize policy", "resizePolicy: [{resourceName: storage}]", ""},
		{"1.32 drops procMount", "securityContext: {procMount: Unmasked}", ""},
		{"1.32 has recursive mounts", "volumeMounts: [{name: data, mountPath: /a, recursiveReadOnly: Enabled}]", "volumeMounts.recursiveReadOnly:Forbidden"},
		{"1.32 lacks stop signals", "lifecycle: {stopSignal: SIGINT}", "lifecycle.stopSignal:UnknownField"},
	})
	podSpec.on("1.33").run(t, []row{
		{"1.33 wants label values in node affinity", slashed, required + ".matchExpressions[0].values[0]:Invalid"},
		{"1.33 takes an underscore in a search", underscore, ""},
		{"1.33 has hostUsers", ownUsers, "hostNetwork:Forbidden"},
		{"1.33 names the list of keys", repeated, "topologySpreadConstraints[0].matchLabelKeys[0]:Invalid"},
		{"1.33 drops resource claims", "resourceClaims: [{name: gpu}]", ""},
		{"1.33 drops the pod's own resources", "resources: {requests: {cpu: -1}}", ""},
	})
	podSpec.on("1.34").run(t, []row{
		{"1.34 leaves out the list of keys", repeated, "topologySpreadConstraints[0][0]:Invalid"},
		{"1.34 has resource claims", "resourceClaims: [{name: gpu}]", "resourceClaims[0]:Invalid"},
	})
	podSpec.on("1.33,DynamicResourceAllocation=true").run(t, []row{{"a gate that no rule follows", "resourceClaims: [{name: gpu}]", ":?"}})

	claim := specOf("v1", "PersistentVolumeClaim", oneGi+", ").on("1.33").complete()
	claim.run(t, []row{{"1.33 drops a claim's attributes", "volumeAttributesClassName: Gold", ""}})
	claim.over("volumeMode: Filesystem").run(t, []row{{"1.33 drops them from an update", "volumeAttributesClassName: gold", ""}})
	quota := specOf("v1", "ResourceQuota", "")
	quota.on("1.32").run(t, []row{{"1.32 has no scope for attributes", "scopes: [VolumeAttributesClass]", "scopes:Invalid"}})
	quota.on("1.33").run(t, []row{{"1.33 has a scope for attributes", "scopes: [VolumeAttributesClass]", ""}})
	const deviceClass = "apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: a}, spec: {}"
	anyObject.on("1.33").run(t, []row{{"1.33 serves no DeviceClass in v1", deviceClass, "kind:KindNotServed"}})
	anyObject.on("1.34").run(t, []row{{"1.34 serves it", deviceClass, "kind:?"}})
}

func TestAnOwnerIsNamedByItsIndexFrom137(t *testing.T) {
	owned := table{frame: "{apiVersion: v1, kind: Pod, metadata: {name: a, ownerReferences: [{%s}]}, spec: {" + app + "}}", at: "metadata."}
	const noUID = "apiVersion: v1, kind: Pod, name: b"
	owned.on("1.36").run(t, []row{{"1.36", noUID, "ownerReferences.uid:Invalid"}})
	owned.on("1.37").run(t, []row{{"1.37", noUID, "ownerReferences[0].uid:Required"}})
}

func TestWhatAReleaseDropsIsNotStored(t *testing.T) {
	submitted := podOf("claims: [{name: gpu}]", "resourceClaims: [{name: gpu, resourceClaimName: a}]")
	for version, kept := range map[string]int{"1.33": 0, "1.33,DynamicResourceAllocation=true": 1, "1.34": 1} {
		chain := chainOf(t, admission.Config{Release: releaseOf(version)}, "")
		stored, err := chain.Pod(submitted)
		require.NoError(t, err)
		assert.Len(t, stored.Spec.ResourceClaims, kept, version)
		assert.Len(t, stored.Spec.Containers[0].Resources.Claims, kept, version)
		assert.Len(t, submitted.Spec.ResourceClaims, 1)
		claim, err := chain.Claim(claimOf("1Gi", "volumeAttributesClassName: gold"))
		require.NoError(t, err)
		assert.Equal(t, version == "1.34", claim.Spec.VolumeAttributesClassName != nil)
	}
}

func TestNothingIsDefiniteAfterTheNewestRelease(t *testing.T) {
	const bounded = "LimitRange a spec: {limits: [{type: Container, maxLimitRequestRatio: {cpu: 4030m}}]}"
	for name, c := range map[string]struct {
		table
		text    string
		refused bool
	}{
		"a limit on processes":      {podSpec, "resources: {limits: {pids: 128}}", false},
		"a limit on swap":           {container, "resources: {limits: {swap: 1Gi}}", false},
		"an isolated network":       {podSpec, "podNetwork: Isolated", false},
		"a field that nobody knows": {podSpec, "later: true", false},
		"a StatefulSet's Recreate":  {specOf("apps/v1", "StatefulSet", selects+", "+template+", "), "updateStrategy: {type: Recreate}", false},
		"a Deployment's gang":       {specOf("apps/v1", "Deployment", selects+", "+template+", "), "scheduling: {}", false},
		"an empty runtime class":    {podSpec.complete(), `runtimeClassName: ""`, true},
		"seccomp from an image":     {podSpec, "securityContext: {seccompProfile: {type: OCI}}", true},
		"a ratio at its bound":      {container.among(bounded), "resources: {requests: {cpu: 100m}, limits: {cpu: 403m}}", true},
	} {
		assert.Equal(t, reason.No, c.on("1.37").check(t, c.text).Verdict(), name)
		result := c.on("1.38").check(t, c.text)
		assert.Equal(t, reason.Unknown, result.Verdict(), name)
		assert.Equal(t, c.refused, result.Err() != nil, name)
	}
}
