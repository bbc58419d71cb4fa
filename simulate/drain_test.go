package simulate_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// running returns a dumped pod of web. kind is that of its controller, if it has one.
func running(i int, node, kind string) *corev1.Pod {
	template := web("app:1", "1")
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	pod.Name, pod.Spec.NodeName = "web-"+strconv.Itoa(i), node
	if kind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: "web", Controller: ptr(true)}}
	}
	return pod
}

func TestABudgetThatNeverAllowsAnEviction(t *testing.T) {
	w := world(t, 2, "4", apps.Deployment(1, web("app:1", "1")), apps.Budget("web", "1", ""))
	s := stall(t, drain(t, w, "n0"))
	assert.Equal(t, "Cannot evict pod as it would violate the pod's disruption budget.", s.Message)
	assert.Equal(t, []reason.Code{reason.EvictionBlocked, reason.NeverEvictable}, codes(s.Holds))
	assert.Equal(t, []string{
		"run 2 replicas, so that the budget has one to spare", "set maxUnavailable: 1 in PodDisruptionBudget web, if it may be down for a moment",
	}, summaries(s.Fixes))
	assert.Equal(t, []reason.Reason{{
		Code: reason.NeverEvictable, Field: "spec.minAvailable", Object: "PodDisruptionBudget/default/web", Want: "minAvailable 1", Found: "1",
	}}, review(t, w).Warnings)
}

func TestABudgetWaitsForAPodThatHasNoRoom(t *testing.T) {
	o := drain(t, world(t, 2, "2", apps.Deployment(4, web("app:1", "1")), apps.Budget("web", "", "1")), "n0")
	s := stall(t, o)
	assert.Equal(t, [3]int{4, 3, 3}, counts(t, o))
	assert.Contains(t, codes(s.Reasons), reason.InsufficientResource)
	assert.Equal(t, []string{"add one more node like n0"}, summaries(s.Fixes))
}

func TestADrainCompletesThoughItsPodsFindNoPlace(t *testing.T) {
	o := drain(t, world(t, 1, "2", apps.Deployment(2, web("app:1", "1"))), "n0")
	assert.Equal(t, reason.Yes, o.Completes)
	assert.Equal(t, [3]int{2, 0, 0}, counts(t, o))
	assert.Equal(t, 2, o.Bill.Unplaced[0].Replicas)
}

func TestABillLeavesOutWhatWasStuckBefore(t *testing.T) {
	w := world(t, 2, "2", apps.Deployment(1, apps.Template("huge", "app:1", "9")), apps.Deployment(5, web("app:1", "1")))
	unplaced := drain(t, w, "n0").Bill.Unplaced
	require.Len(t, unplaced, 1)
	assert.Equal(t, "web", unplaced[0].Name)
	assert.Equal(t, 2, unplaced[0].Replicas)
}

func TestEvictionRules(t *testing.T) {
	with := func(pod *corev1.Pod, edit func(*corev1.Pod)) *corev1.Pod {
		edit(pod)
		return pod
	}
	unready := func() *corev1.Pod {
		return with(running(0, "n0", "ReplicaSet"), func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		})
	}
	always, second := apps.Budget("web", "1", ""), apps.Budget("web", "0", "")
	always.Spec.UnhealthyPodEvictionPolicy, second.Name, second.Spec.Selector = ptr(policyv1.AlwaysAllow), "all", &metav1.LabelSelector{}
	closed := apps.Budget("web", "", "0")
	for name, c := range map[string]struct {
		want    reason.Verdict
		objects []runtime.Object
	}{
		"a pod that is starting goes":        {reason.Yes, []runtime.Object{closed, with(running(0, "n0", "ReplicaSet"), func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending })}},
		"a pod that is being deleted goes":   {reason.Yes, []runtime.Object{closed, with(running(0, "n0", ""), func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} })}},
		"a mirror pod stays":                 {reason.Yes, []runtime.Object{closed, running(0, "n0", "Node")}},
		"a daemon stays":                     {reason.Yes, []runtime.Object{closed, running(0, "n0", "DaemonSet")}},
		"an unready pod of an ill app stays": {reason.No, []runtime.Object{apps.Budget("web", "1", ""), unready()}},
		"unless that is always allowed":      {reason.Yes, []runtime.Object{always, unready()}},
		"that of a healthy app goes":         {reason.Yes, []runtime.Object{apps.Budget("web", "1", ""), unready(), running(1, "n1", "ReplicaSet")}},
		"two budgets refuse":                 {reason.No, []runtime.Object{apps.Budget("web", "0", ""), second, running(0, "n0", "ReplicaSet")}},
		"bare pods have no scale":            {reason.No, []runtime.Object{apps.Budget("web", "", "1"), running(0, "n0", "")}},
		"nor has a Job":                      {reason.No, []runtime.Object{apps.Budget("web", "", "1"), running(0, "n0", "Job")}},
		"an unknown owner may have none":     {reason.Unknown, []runtime.Object{apps.Budget("web", "", "1"), running(0, "n0", "Database")}},
		"an owner that was not dumped works": {reason.Yes, []runtime.Object{apps.Budget("web", "", "1"), running(0, "n0", "ReplicaSet"), running(1, "n0", "ReplicaSet")}},
	} {
		assert.Equal(t, c.want, drain(t, world(t, 2, "4", c.objects...), "n0").Completes, name)
	}
}

func TestLossesAreNamed(t *testing.T) {
	cache := running(1, "n0", "ReplicaSet")
	cache.Spec.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	w := world(t, 2, "4", running(0, "n0", ""), cache)
	lost, err := w.Lose(t.Context(), "n0")
	require.NoError(t, err)
	for _, o := range []simulate.Outcome{drain(t, w, "n0"), lost} {
		assert.Equal(t, []reason.Reason{
			{Code: reason.PodNotRecreated, Object: "Pod/default/web-0", Found: "n0"},
			{Code: reason.LocalDataLost, Object: "Pod/default/web-1", Subject: "cache", Found: "n0"},
		}, o.Losses)
		assert.Equal(t, 1, o.Bill.OnExistingNodes)
	}
}

func TestLosingAZoneAsksNoBudget(t *testing.T) {
	w := world(t, 4, "4", apps.Deployment(3, apps.Apart(web("app:1", "1"))), apps.Budget("web", "3", ""), apps.DaemonSet(apps.Template("agent", "app:1", "100m")))
	o, err := w.Lose(t.Context(), "n0", "n2")
	require.NoError(t, err)
	assert.Equal(t, []simulate.Status{
		{Kind: "DaemonSet", Namespace: "default", Name: "agent", Desired: 2, Running: 2, Updated: 2},
		{Kind: "Deployment", Namespace: "default", Name: "web", Desired: 3, Running: 2, Updated: 2},
	}, o.Workloads)
	assert.Equal(t, "add one more node like n1", stall(t, o).Fixes[0].Summary)
	assert.Equal(t, 2, review(t, o.After).Input.Nodes)

	_, err = w.Lose(t.Context(), "n9")
	assert.EqualError(t, err, `no node is named "n9"`)
}
