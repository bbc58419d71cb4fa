package simulate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// labelled gives a stored pod further labels.
func labelled(pod, labels string) string {
	return strings.Replace(pod, "labels: {", "labels: {"+labels+", ", 1)
}

// controllerRevision is a stored one of the workload web, whose kind is owner.
func controllerRevision(owner, name, pod string) string {
	return fmt.Sprintf("*ControllerRevision %s metadata: {labels: {controller-revision-hash: h1}, ownerReferences: [{kind: %s, name: web, controller: true}]}, "+
		"data: {spec: {template: {metadata: {labels: {app: web}}, spec: {%s}}}}", name, owner, pod)
}

func TestWhichPodsHaveTheCurrentTemplate(t *testing.T) {
	const data = ", volumes: [{name: data, configMap: {name: %s}}]"
	const wanted = ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{%s}]}}}"
	anywhere := fmt.Sprintf(wanted, "matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]")
	pinned := fmt.Sprintf(wanted, "matchFields: [{key: metadata.name, operator: In, values: [n0]}]")
	daemon := func(pod string) string {
		return labelled(owned("web-a", "DaemonSet/web", "n0", pod, ready), "controller-revision-hash: h1, pod-template-generation: '3'")
	}
	ordinal := func(pod string) string {
		return labelled(owned("web-0", "StatefulSet/web", "n0", pod, ready), "controller-revision-hash: web-h1")
	}
	daemonSet, statefulSet := controller("DaemonSet", "web", "", v1), controller("StatefulSet", "web", "replicas: 1", v1)
	const generation = ", metadata: {annotations: {deprecated.daemonset.template.generation: '%d'}}"
	claims := "replicas: 1, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
	mirrored, larger := app("mirror/app:1", "1"), app("app:1", "2")
	for name, c := range map[string]struct {
		objects  []string
		outdated bool
	}{
		"a DaemonSet's revision has its template":     {all("*"+daemonSet, controllerRevision("DaemonSet", "web-h1", v1), daemon(mirrored)), false},
		"a DaemonSet's revision has another":          {all("*"+daemonSet, controllerRevision("DaemonSet", "web-h1", larger), daemon(larger)), true},
		"a StatefulSet's revision has its template":   {all("*"+statefulSet, controllerRevision("StatefulSet", "web-h1", v1), ordinal(mirrored)), false},
		"a StatefulSet's revision has another":        {all("*"+statefulSet, controllerRevision("StatefulSet", "web-h1", larger), ordinal(larger)), true},
		"the revision of another kind tells nothing":  {all("*"+statefulSet, controllerRevision("Other", "web-h1", v1), ordinal(mirrored)), true},
		"the pod has its DaemonSet's generation":      {all("*"+daemonSet+fmt.Sprintf(generation, 3), daemon(mirrored)), false},
		"the pod has an earlier generation":           {all("*"+daemonSet+fmt.Sprintf(generation, 4), daemon(mirrored)), true},
		"a manifest that the pod resembles":           {all(deployment(1, v1), replica("a", "n0", v1+", priority: 0", ready)), false},
		"a manifest with another request":             {all(deployment(1, larger), replica("a", "n0", v1, ready)), true},
		"a manifest with a selector":                  {all(deployment(1, v1+", nodeSelector: {kubernetes.io/hostname: n0}"), replica("a", "n0", v1, ready)), true},
		"a manifest with the pod's volume":            {all(deployment(1, v1+fmt.Sprintf(data, "a")), replica("a", "n0", v1+fmt.Sprintf(data, "a"), ready)), false},
		"a manifest with another volume of that name": {all(deployment(1, v1+fmt.Sprintf(data, "b")), replica("a", "n0", v1+fmt.Sprintf(data, "a"), ready)), true},
		"a volume that a claim template replaces": {all(
			controller("StatefulSet", "web", claims, v1+fmt.Sprintf(data, "a")), ordinal(v1+", volumes: [{name: data, persistentVolumeClaim: {claimName: data-web-0}}]"),
		), false},
		"a DaemonSet's affinity gives way to the pin": {all(controller("DaemonSet", "web", "", v1+anywhere), daemon(v1+pinned)), false},
		"a Deployment's affinity does not":            {all(deployment(1, v1+anywhere), replica("a", "n0", v1+pinned, ready)), true},
	} {
		a := about(t, review(t, worldOf(t, simulate.Config{}, append(c.objects, hosts(1, "8"))...)), "web")
		assert.Equal(t, c.outdated, a.Rollout != nil, name)
	}
}

// replicaSet is a stored one of the Deployment web.
func replicaSet(hash string, replicas int, pod, status string) string {
	return fmt.Sprintf("*ReplicaSet web-%s metadata: {ownerReferences: [{kind: Deployment, name: web, controller: true}]}, "+
		"spec: {replicas: %d, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web, pod-template-hash: %[1]s}}, spec: {%[3]s}}}, status: {%s}",
		hash, replicas, pod, status)
}

func TestOnlyTheCurrentReplicaSetsRefusalCounts(t *testing.T) {
	const refused = "conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: denied by a policy}]"
	for pod, want := range map[string]reason.Verdict{v1: no, v2: yes} {
		a := about(t, review(t, dump(t, hosts(1, "4"), "*"+deployment(1, v1), replicaSet("h1", 1, pod, refused), replicaSet("h0", 0, v2, ""))), "web")
		assert.Equal(t, want, a.Result, pod)
	}
	controller := "*ReplicationController web spec: {selector: {app: web}, template: {metadata: {labels: {app: web}}, spec: {" + v1 + "}}}, status: {" + refused + "}"
	assert.Equal(t, "denied by a policy", about(t, review(t, dump(t, hosts(1, "4"), controller)), "web").RecordedMessage)
}

func TestAReplicaSetThatStillWantsPodsKeepsItsTemplate(t *testing.T) {
	// Only the ReplicaSet shows that the pod is of an older template, as their images are alike.
	smaller := app("app:1", "500m")
	for replicas, status := range map[int]string{1: "", 0: "replicas: 1"} {
		w := dump(t, hosts(1, "4"), "*"+deployment(1, v1), replicaSet("h1", replicas, smaller, status), replica("a", "n0", smaller, ready))
		require.NotNil(t, about(t, review(t, w), "web").Rollout, replicas)
	}
}
