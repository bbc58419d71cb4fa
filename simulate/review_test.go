package simulate_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// dumped returns a Deployment of the cluster, and its pods on the nodes, without their ReplicaSet.
func dumped(nodes ...string) (*appsv1.Deployment, []runtime.Object) {
	d := apps.Deployment(int32(len(nodes)), web("app:1", "1"))
	d.UID = "1"
	objects := []runtime.Object{d}
	for i, node := range nodes {
		pod := running(i, node, "ReplicaSet")
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.OwnerReferences[0].Name = "abc", "web-abc"
		objects = append(objects, pod)
	}
	return d, objects
}

func only(t *testing.T, r simulate.Review) simulate.Assessment {
	t.Helper()
	require.Len(t, r.Workloads, 1)
	return r.Workloads[0]
}

func TestAHealthyWorkloadIsNotAssessed(t *testing.T) {
	_, objects := dumped("n0", "n1")
	w := world(t, 2, "1", objects...)
	assert.Equal(t, simulate.Assessment{
		Ref: simulate.Ref{Kind: "Deployment", Namespace: "default", Name: "web"}, Result: reason.Yes, Verdict: simulate.Fits, Replicas: 2, Bound: 2, Healthy: true,
	}, only(t, review(t, w)))

	thorough := reviewThoroughly(t, w)
	assert.Equal(t, 1, only(t, thorough).Nodes.Fit, "a new pod would replace one")
}

func TestAManifestOverADumpIsARollout(t *testing.T) {
	_, objects := dumped("n0", "n1")
	unchanged := only(t, review(t, world(t, 2, "1", append(objects, apps.Deployment(2, web("app:1", "1000m")))...)))
	assert.True(t, unchanged.Healthy)

	// The order does not matter.
	a := only(t, review(t, world(t, 2, "1", slices.Insert(objects, 0, runtime.Object(apps.Deployment(2, web("app:2", "1"))))...)))
	assert.Equal(t, simulate.Pending, a.Verdict)
	assert.Equal(t, reason.No, a.Rollout.Completes)
	assert.False(t, a.Runs())
	assert.False(t, a.Fixes[0].Live, "the manifest is not applied yet")
}

func TestTheStatusTellsThatMutatedPodsAreCurrent(t *testing.T) {
	d, objects := dumped("n0")
	d.Spec.Template.Spec.Containers[0].Image = "before-a-webhook:1"
	assert.NotNil(t, only(t, review(t, world(t, 2, "1", objects...))).Rollout)
	d.Status = appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1}
	assert.True(t, only(t, review(t, world(t, 2, "1", objects...))).Healthy)
}

func TestThePodsOfAMissingNodeGoOnlyIfItDoesNotExist(t *testing.T) {
	_, objects := dumped("n0", "gone")
	objects = append(objects, apps.Nodes(1, "2")...)
	for placed, config := range []simulate.Config{{}, {Complete: []schema.GroupKind{{Kind: "Node"}}}} {
		r := review(t, configured(t, config, objects...))
		assert.Equal(t, placed, r.Bill.OnExistingNodes)
		assert.Equal(t, []reason.Code{reason.NodeMissing}, codes(r.Warnings))
	}
}

func TestPodsThatWaitAlikeShareAnAssessment(t *testing.T) {
	pods := []runtime.Object{running(0, "", "ReplicaSet"), running(1, "", "ReplicaSet")}
	r := review(t, world(t, 1, "500m", pods...))
	require.Len(t, r.Workloads, 2)
	assert.Equal(t, 2, r.Workloads[0].Unplaced.Replicas)
	assert.Equal(t, "web-0", r.Workloads[1].SameAs)
	assert.Equal(t, simulate.Pending, r.Workloads[1].Verdict)
}

func TestAFixSaysHowManyReplicasItPlaces(t *testing.T) {
	pinned := web("app:1", "3")
	pinned.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n0"}
	a := only(t, review(t, world(t, 1, "2", apps.Deployment(4, pinned))))
	require.NotEmpty(t, a.Fixes)
	assert.Equal(t, [2]int{1, 4}, [2]int{a.Fixes[0].Places, a.Fixes[0].Of})
	assert.Contains(t, a.Fixes[0].Summary, ", which places 1 of the 4 replicas")
	assert.Equal(t, "/spec/template/spec/containers/0/resources/requests/cpu", a.Fixes[0].Edits[0].Patch[0].Path)
}

func TestPoolsBuyWithinTheirLimitsFromOneChangeToTheNext(t *testing.T) {
	pool := pooltest.Pool("main")
	pool.Spec.Limits = nodepool.Limits{nodepool.ResourceNodes: resource.MustParse("3")}
	w := configured(t, simulate.Config{Catalog: pooltest.Catalog(t, pooltest.Types())}, pool, apps.DaemonSet(apps.Template("agent", "app:1", "100m")))

	first := apply(t, w, apps.Deployment(2, apps.Apart(web("app:1", "1"))))
	assert.Equal(t, reason.Yes, first.Completes)
	assert.Equal(t, 2, first.Bill.OnNewNodes)
	assert.Positive(t, first.Bill.Price)
	assert.Equal(t, 4, review(t, first.After).Input.BoundPods, "each new node has its daemon")

	second := apply(t, first.After, apps.Deployment(5, apps.Apart(web("app:1", "1"))))
	assert.Equal(t, [3]int{5, 3, 3}, counts(t, second))
	assert.Contains(t, codes(stall(t, second).Reasons), reason.OverPoolLimit)
}

func TestWithoutACatalogNoMachineIsNamed(t *testing.T) {
	o := apply(t, configured(t, simulate.Config{}, pooltest.Pool("main")), apps.Deployment(2, web("app:1", "400")))
	assert.Equal(t, reason.Unknown, o.Completes)
	assert.Equal(t, simulate.Bill{OnNewNodes: 2, Machines: []simulate.Machines{}, PriceUnknown: true, NotChecked: o.Bill.NotChecked}, o.Bill)
}

func TestWithoutACatalogRequestsCountAgainstLimits(t *testing.T) {
	pool := pooltest.Pool("main")
	pool.Spec.Limits = nodepool.Limits{corev1.ResourceCPU: resource.MustParse("8"), nodepool.ResourceNodes: resource.MustParse("1")}
	first := apply(t, configured(t, simulate.Config{}, pool), apps.Deployment(10, web("app:1", "3")))
	assert.Equal(t, [3]int{10, 2, 2}, counts(t, first))
	assert.Contains(t, codes(stall(t, first).Reasons), reason.OverPoolLimit)
	assert.Equal(t, [3]int{3, 2, 2}, counts(t, apply(t, first.After, apps.Deployment(3, apps.Template("job", "app:1", "900m")))))

	spare := apply(t, configured(t, simulate.Config{}, pool, pooltest.Pool("spare")), apps.Deployment(10, web("app:1", "3")))
	assert.Equal(t, [3]int{10, 10, 10}, counts(t, spare))
}

func TestWithoutNodesADaemonRunsOnThoseThatAreBought(t *testing.T) {
	a := only(t, review(t, configured(t, simulate.Config{}, pooltest.Pool("main"), apps.DaemonSet(web("app:1", "1")))))
	assert.Equal(t, simulate.Provisions, a.Verdict)
}

func TestADaemonSetNamesTheNodesWithoutRoom(t *testing.T) {
	a := only(t, review(t, world(t, 3, "1", running(0, "n1", "Job"), apps.DaemonSet(apps.Template("agent", "app:1", "1")))))
	assert.Equal(t, []string{"n1"}, a.Unplaced.Nodes)
}

func TestNoMachineIsNamedForAPodWhoseAffinityNoneMeets(t *testing.T) {
	lonely := web("app:1", "1")
	lonely.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: apps.Selector("absent")}},
	}}
	a := only(t, review(t, configured(t, simulate.Config{Catalog: pooltest.Catalog(t, pooltest.Types())}, pooltest.Pool("main"), apps.Deployment(1, lonely))))
	assert.Equal(t, simulate.Pending, a.Verdict)
	assert.Nil(t, a.NewNode)
}

func TestBudgetsThatOverlapGetOneWarning(t *testing.T) {
	second := apps.Budget("web", "", "1")
	second.Name = "other"
	r := review(t, world(t, 2, "2", running(0, "n0", "ReplicaSet"), running(1, "n1", "ReplicaSet"), apps.Budget("web", "", "1"), second))
	assert.Equal(t, []reason.Reason{{Code: reason.SeveralDisruptionBudgets, Object: "Pod/default/web-0", Found: "other, web"}}, r.Warnings)
}

func withDisks(replicas int32, mode storagev1.VolumeBindingMode) []runtime.Object {
	set := apps.StatefulSet(replicas, web("app:1", "1"))
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: ptr("disk"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("100Gi")}},
	}}}
	return []runtime.Object{&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Provisioner: "disk.example.com", VolumeBindingMode: &mode}, set}
}

func TestClaims(t *testing.T) {
	config := simulate.Config{Complete: slices.DeleteFunc(simulate.Kinds(), func(k schema.GroupKind) bool { return k.Kind == "Namespace" })}
	empty := configured(t, config, apps.Nodes(3, "4")...)
	t.Run("a pod follows its disk's zone", func(t *testing.T) {
		o := apply(t, empty, withDisks(1, storagev1.VolumeBindingWaitForFirstConsumer)...)
		assert.Equal(t, reason.Yes, o.Completes)
		assert.Equal(t, [3]int{1, 1, 1}, counts(t, drain(t, o.After, "n0")))
		assert.Equal(t, [3]int{1, 0, 0}, counts(t, drain(t, o.After, "n0", "n2")))
	})
	t.Run("the zone of a disk that is made at once is not known", func(t *testing.T) {
		o := apply(t, empty, withDisks(2, storagev1.VolumeBindingImmediate)...)
		assert.Equal(t, reason.Unknown, o.Completes)
		assert.Equal(t, [3]int{2, 2, 2}, counts(t, o))
	})
	t.Run("a claim counts towards the quota", func(t *testing.T) {
		o := apply(t, empty, append(withDisks(3, storagev1.VolumeBindingWaitForFirstConsumer), apps.Quota("requests.storage", "250Gi"))...)
		assert.Equal(t, [3]int{3, 2, 2}, counts(t, o))
		assert.Equal(t, []string{`in ResourceQuota "team", raise requests.storage from 250Gi to 300Gi`}, summaries(stall(t, o).Fixes))
	})
}

func TestAQuotaOnObjectsRefusesTheSecondWorkload(t *testing.T) {
	o := apply(t, world(t, 1, "4", apps.Quota("count/deployments.apps", "1")), apps.Deployment(1, apps.Template("api", "app:1", "1")), apps.Deployment(1, web("app:1", "1")))
	s := stall(t, o)
	assert.Equal(t, "web", s.Name)
	assert.Equal(t, []string{`in ResourceQuota "team", raise count/deployments.apps from 1 to 2`}, summaries(s.Fixes))
}

func TestAPodThatExistsTakesOnlySomeChanges(t *testing.T) {
	manifest := running(0, "", "")
	manifest.Status = corev1.PodStatus{}
	w := world(t, 1, "4", manifest)
	manifest.Spec.Containers[0].Image = "app:2"
	assert.Equal(t, reason.Yes, apply(t, w, manifest).Completes)
	manifest.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	assert.Contains(t, stall(t, apply(t, w, manifest)).Message, "pod updates may change only")
}
