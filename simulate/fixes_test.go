package simulate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

func selecting(key, value string) corev1.PodTemplateSpec {
	t := web("app:1", "1")
	t.Spec.NodeSelector = map[string]string{key: value}
	return t
}

func TestAdvice(t *testing.T) {
	const controlPlane = "node-role.kubernetes.io/control-plane"
	taintFirst := func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: controlPlane, Effect: corev1.TaintEffectNoSchedule}}
		n.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("64")
	}
	oldName := web("app:1", "8")
	oldName.Spec.Tolerations = []corev1.Toleration{{Key: "node-role.kubernetes.io/master", Operator: corev1.TolerationOpExists}}
	for name, c := range map[string]struct {
		first    func(*corev1.Node) // changes the first of two nodes of 2 cpu
		workload runtime.Object
		want     []string
	}{
		"a misspelt key, with its value on the second node": {nil, apps.Deployment(1, selecting("topology.kubernetes.io/zones", "z1")), []string{
			"correct topology.kubernetes.io/zones=z1 in the nodeSelector to topology.kubernetes.io/zone=z1",
		}},
		"a misspelt value is given to no node": {func(n *corev1.Node) { n.Labels["team"] = "search" }, apps.Deployment(1, selecting("team", "serach")), []string{
			"correct team=serach in the nodeSelector to team=search",
		}},
		"the replicas keep each other away": {nil, apps.Deployment(3, apps.Apart(web("app:1", "1"))), []string{
			"add one more node like n0", "make the required pod anti-affinity over kubernetes.io/hostname a preferred one",
		}},
		"a larger node before a smaller request": {nil, apps.Deployment(1, web("app:1", "2500m")), []string{
			"add one more node like n0, but with at least cpu 3 allocatable", "lower the cpu request of container main from 2500m to 2",
		}},
		"a larger node, not the control plane": {taintFirst, apps.Deployment(1, web("app:1", "8")), []string{
			"add one more node like n1, but with at least cpu 8 allocatable",
		}},
		"the control plane by its old name": {taintFirst, apps.Deployment(1, oldName), []string{
			"tolerate the taint " + controlPlane + ":NoSchedule", "add one more node like n1, but with at least cpu 8 allocatable",
		}},
		"no GPU node for a pod without one": {func(n *corev1.Node) { n.Status.Allocatable["nvidia.com/gpu"] = resource.MustParse("1") }, apps.Deployment(11, web("app:1", "400m")), []string{
			"add one more node like n1",
		}},
		"a daemon with a slip": {nil, apps.DaemonSet(selecting("topology.kubernetes.io/zon", "z0")), []string{
			"correct topology.kubernetes.io/zon=z0 in the nodeSelector to topology.kubernetes.io/zone=z0",
		}},
		"a daemon is not sent to other nodes": {nil, apps.DaemonSet(selecting("role", "edge")), nil},
	} {
		nodes := apps.Nodes(2, "2")
		if c.first != nil {
			c.first(nodes[0].(*corev1.Node))
		}
		assert.Equal(t, c.want, summaries(only(t, review(t, configured(t, simulate.Config{}, append(nodes, c.workload)...))).Fixes), name)
	}
}

func TestAPoolsLimitIsRaisedForAllReplicas(t *testing.T) {
	pool := pooltest.Pool("main")
	pool.Spec.Limits = nodepool.Limits{nodepool.ResourceNodes: resource.MustParse("2")}
	w := configured(t, simulate.Config{Catalog: pooltest.Catalog(t, pooltest.Types())}, pool)
	fixes := stall(t, apply(t, w, apps.Deployment(7, apps.Apart(web("app:1", "1"))))).Fixes
	require.NotEmpty(t, fixes)
	assert.Equal(t, `in NodePool "main", raise the nodes limit from 2 to 7`, fixes[0].Summary)
}

const gp3 = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gp3}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}
---
`

func TestAClaimThatIsNotMadeYetIsFixedInItsTemplate(t *testing.T) {
	db := apps.StatefulSet(3, web("app:1", "1"))
	db.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}}
	db.Spec.VolumeClaimTemplates[0].Name = "data"
	config := simulate.Config{Complete: []schema.GroupKind{{Group: "storage.k8s.io", Kind: "StorageClass"}}}
	w := configured(t, config, slices.Concat(apps.Nodes(1, "4"), parse(t, gp3+"{apiVersion: v1, kind: Namespace, metadata: {name: default}}"))...)

	fixes := stall(t, apply(t, w, db)).Fixes
	assert.Equal(t, []string{"set the storageClassName of the claim template data to gp3, if the storage class gp3 suits the data"}, summaries(fixes))
	assert.False(t, fixes[0].Live)
	assert.Equal(t, [3]int{3, 3, 3}, counts(t, apply(t, w, patched(t, db, fixes[0].Edits[0].Patch))))
}

func TestReplicasDoNotShareADisk(t *testing.T) {
	version := func(image string) *appsv1.Deployment {
		template := web(image, "1")
		template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		return apps.Deployment(1, template)
	}
	claim := `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	bound := `{apiVersion: v1, kind: PersistentVolume, metadata: {name: v}, spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}}`
	w := world(t, 2, "1", append(parse(t, gp3+claim+"\n---\n"+bound), version("app:1"), apps.Budget("web", "1", ""))...)
	doubtsClaim := func(o simulate.Outcome) bool {
		return slices.ContainsFunc(o.NotChecked, func(r reason.Reason) bool { return strings.Contains(r.Subject, "claim data attaches to one node") })
	}

	rolled := apply(t, w, version("app:2"))
	assert.Equal(t, reason.Unknown, rolled.Completes)
	assert.True(t, doubtsClaim(rolled))
	recreated := version("app:2")
	recreated.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	assert.False(t, doubtsClaim(apply(t, w, recreated)))

	assert.Equal(t, []string{"set maxUnavailable: 1 in PodDisruptionBudget web, if it may be down for a moment"}, summaries(stall(t, drain(t, w, "n0")).Fixes))
}

func TestASecondReplicaComesFromTheAutoscaler(t *testing.T) {
	hpa := parse(t, `apiVersion: autoscaling/v1
		kind: HorizontalPodAutoscaler
		metadata: {name: web}
		spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 1, maxReplicas: 5}`)
	fix := stall(t, drain(t, world(t, 2, "4", hpa[0], apps.Deployment(1, web("app:1", "1")), apps.Budget("web", "1", "")), "n0")).Fixes[0]
	assert.Equal(t, "HorizontalPodAutoscaler", fix.Edits[0].Kind)
	assert.Equal(t, []reason.Operation{{Op: "replace", Path: "/spec/minReplicas", Value: []byte("2")}}, fix.Edits[0].Patch)
}

func TestNoFixToleratesAPoolThatItDoesNotUse(t *testing.T) {
	const pool = "*NodePool any spec: {template: {spec: {nodeClassRef: {group: example.com, kind: Class, name: a}, taints: [{key: spot, effect: NoSchedule}], requirements: []}}}"
	node := strings.Replace(host("n0", "z0", "4"), "labels: {", "labels: {disk: hdd, ", 1)
	w := worldOf(t, simulate.Config{Complete: allKinds(), Catalog: pooltest.Catalog(t, pooltest.Types())}, node, pool)
	fixes := stall(t, applyText(t, w, deployment(1, v1+", nodeSelector: {disk: hd}"))).Fixes
	require.NotEmpty(t, fixes)
	assert.NotContains(t, strings.Join(summaries(fixes), "; "), "tolerate")
}
