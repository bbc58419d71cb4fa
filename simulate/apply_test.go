package simulate_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

func web(image, cpu string) corev1.PodTemplateSpec { return apps.Template("web", image, cpu) }

func TestASurgePodWithoutAHostStallsTheRollout(t *testing.T) {
	w := world(t, 2, "4", apps.Deployment(2, apps.Apart(web("app:1", "1"))))
	o := apply(t, w, apps.Deployment(2, apps.Apart(web("app:2", "1"))))

	s := stall(t, o)
	assert.Equal(t, [3]int{2, 2, 0}, counts(t, o))
	assert.Regexp(t, "^web-", s.Pod)
	assert.Equal(t, "0/2 nodes are available: 2 node(s) didn't match pod anti-affinity rules.", s.Message)
	assert.Contains(t, codes(s.Reasons), reason.PodAntiAffinityConflict)
	assert.Equal(t, []reason.Reason{{
		Code: reason.RolloutHeld, Field: "spec.strategy.rollingUpdate.maxUnavailable", Want: "2", Found: "2", Source: "maxUnavailable 25% of 2 replicas",
	}}, s.Holds)
	assert.Equal(t, []string{"set maxUnavailable: 1, so that an old pod goes first", "add one more node like n0"}, summaries(s.Fixes)[:2])
}

func TestAFullQuotaNeedsRoomForOneSurgePod(t *testing.T) {
	w := world(t, 4, "4", apps.Quota("requests.cpu", "3"), apps.Deployment(3, web("app:1", "1")))
	s := stall(t, apply(t, w, apps.Deployment(3, web("app:2", "1"))))
	assert.Empty(t, s.Pod)
	assert.Contains(t, s.Message, "exceeded quota: team")
	assert.Equal(t, `in ResourceQuota "team", raise requests.cpu from 3 to 4`, s.Fixes[1].Summary)

	raised := apply(t, w, apps.Quota("requests.cpu", "4"), apps.Deployment(3, web("app:2", "1")))
	assert.Equal(t, reason.Yes, raised.Completes)
}

func TestAChangeOfReplicasScalesTheOldTemplateFirst(t *testing.T) {
	w := world(t, 2, "4", apps.Deployment(2, web("app:1", "1")))
	// The old set grows to 4, and gives up the one that may be unavailable.
	assert.Equal(t, [3]int{4, 3, 0}, counts(t, apply(t, w, apps.Deployment(4, web("app:2", "5")))))
}

func TestAPausedDeploymentOnlyScales(t *testing.T) {
	paused := apps.Deployment(3, web("app:2", "1"))
	paused.Spec.Paused = true
	o := apply(t, world(t, 2, "4", apps.Deployment(2, web("app:1", "1"))), paused)
	assert.Equal(t, [3]int{3, 3, 0}, counts(t, o))
	assert.Equal(t, []reason.Code{reason.RolloutPaused}, codes(stall(t, o).Holds))
	assert.Equal(t, []string{"resume the rollout"}, summaries(stall(t, o).Fixes))
}

func TestARollbackKeepsTheOldPods(t *testing.T) {
	stalled := apply(t, world(t, 2, "2", apps.Deployment(2, web("app:1", "1"))), apps.Deployment(2, web("app:2", "3")))
	back := apply(t, stalled.After, apps.Deployment(2, web("app:1", "1")))
	assert.Equal(t, reason.Yes, back.Completes)
	assert.Zero(t, back.Bill.OnExistingNodes)
}

func TestStatefulSet(t *testing.T) {
	t.Run("a partition keeps the lower pods, also once they are evicted", func(t *testing.T) {
		next := apps.StatefulSet(4, web("app:2", "1"))
		next.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: ptr[int32](3)}
		o := apply(t, world(t, 4, "4", apps.StatefulSet(4, web("app:1", "1"))), next)
		assert.Equal(t, [3]int{4, 4, 1}, counts(t, o))
		assert.Equal(t, []reason.Code{reason.PartitionHolds}, codes(stall(t, o).Holds))
		assert.Equal(t, [3]int{4, 4, 1}, counts(t, drain(t, o.After, "n0", "n1", "n2")))
	})
	t.Run("a mended template does not replace the pod that waits", func(t *testing.T) {
		broken := apply(t, world(t, 2, "2", apps.StatefulSet(2, web("app:1", "1"))), apps.StatefulSet(2, web("app:2", "3")))
		o := apply(t, broken.After, apps.StatefulSet(2, web("app:3", "1")))
		assert.Equal(t, [3]int{2, 1, 0}, counts(t, o))
		assert.Equal(t, "web-1", stall(t, o).Pod)
	})
	t.Run("maxUnavailable counts from 1.37", func(t *testing.T) {
		next := apps.StatefulSet(4, web("app:2", "5"))
		next.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{MaxUnavailable: apps.Amount("50%")}
		for r, running := range map[release.Release]int{{}: 3, release.Newest(): 2} {
			w := configured(t, simulate.Config{Release: r}, append(apps.Nodes(2, "4"), apps.StatefulSet(4, web("app:1", "1")))...)
			assert.Equal(t, [3]int{4, running, 0}, counts(t, apply(t, w, next)), r)
		}
	})
	t.Run("it scales down", func(t *testing.T) {
		o := apply(t, world(t, 2, "4", apps.StatefulSet(4, web("app:1", "1"))), apps.StatefulSet(1, web("app:1", "1")))
		assert.Equal(t, [3]int{1, 1, 1}, counts(t, o))
	})
}

func TestADaemonSetFollowsItsNodes(t *testing.T) {
	w := world(t, 3, "4", apps.DaemonSet(web("app:1", "1")))
	for effect, want := range map[corev1.TaintEffect]int{corev1.TaintEffectNoSchedule: 3, corev1.TaintEffectNoExecute: 2} {
		node, _ := apps.Nodes(1, "4")[0].(*corev1.Node)
		node.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: effect}}
		o := apply(t, w, node, apps.DaemonSet(web("app:2", "1")))
		assert.Equal(t, reason.Yes, o.Completes)
		assert.Equal(t, [3]int{2, 2, 2}, counts(t, o))
		assert.Equal(t, want, review(t, o.After).Input.BoundPods, effect)
	}
	added := apply(t, w, apps.Nodes(4, "4")[3])
	assert.Equal(t, 1, added.Bill.OnExistingNodes)
}

func TestPreemptionMakesRoomAndTheVictimsWait(t *testing.T) {
	urgent := web("app:1", "2")
	urgent.Spec.PriorityClassName = "urgent"
	w := world(t, 1, "2", &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 10}, apps.Deployment(2, apps.Template("batch", "app:1", "1")))
	o := apply(t, w, apps.Deployment(1, urgent))
	assert.Equal(t, reason.Yes, o.Completes)
	require.Len(t, o.Bill.Unplaced, 1)
	assert.Equal(t, "Deployment default/batch", o.Bill.Unplaced[0].String())
	assert.Equal(t, 2, o.Bill.Unplaced[0].Replicas)
}

func TestWhatWasNotCheckedIsNeverYes(t *testing.T) {
	elsewhere := web("app:1", "1")
	elsewhere.Spec.SchedulerName = "volcano"
	for name, o := range map[string]runtime.Object{
		"another scheduler": apps.Deployment(1, elsewhere),
		"an unknown kind":   parse(t, `{"apiVersion": "example.com/v1", "kind": "Fleet", "metadata": {"name": "f"}, "spec": {"pod": {"containers": [{"name": "a"}]}}}`)[0],
	} {
		outcome := apply(t, world(t, 1, "4"), o)
		assert.Equal(t, reason.Unknown, outcome.Completes, name)
		assert.Contains(t, codes(outcome.NotChecked), reason.NotChecked, name)
	}
}

func TestTheServerRefusesAWorkloadAndTheOldOneRunsOn(t *testing.T) {
	live := apps.Deployment(2, web("app:1", "1"))
	live.UID = "1"
	for message, edit := range map[string]func(*appsv1.Deployment){
		"`selector` does not match template `labels`": func(d *appsv1.Deployment) { d.Spec.Template.Labels = map[string]string{"app": "other"} },
		"field is immutable": func(d *appsv1.Deployment) {
			d.Spec.Selector.MatchLabels["tier"], d.Spec.Template.Labels["tier"] = "a", "a"
		},
		"spec.template.spec.restartPolicy": func(d *appsv1.Deployment) { d.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever },
		"spec.template.spec.nodeSelector":  func(d *appsv1.Deployment) { d.Spec.Template.Spec.NodeSelector = map[string]string{"a b": "c"} },
		"spec.replicas":                    func(d *appsv1.Deployment) { d.Spec.Replicas = ptr[int32](-1) },
		"may not be 0 when `maxSurge` is 0": func(d *appsv1.Deployment) {
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: apps.Amount("0"), MaxUnavailable: apps.Amount("0%")}
		},
	} {
		next := apps.Deployment(2, web("app:2", "1"))
		edit(next)
		o := apply(t, world(t, 2, "4", live), next)
		assert.Contains(t, stall(t, o).Message, message)
		assert.Equal(t, 2, o.Workloads[0].Running, message)
	}
}

func TestApplyMergesAsKubectlDoes(t *testing.T) {
	live := apps.Deployment(3, web("app:1", "1"))
	live.UID, live.Spec.Template.Spec.NodeSelector = "1", map[string]string{corev1.LabelHostname: "n0"}
	next := apps.Deployment(0, web("app:2", "2"))
	next.Spec.Replicas = nil

	kept := apply(t, world(t, 3, "4", live), next)
	assert.Equal(t, [3]int{3, 3, 0}, counts(t, kept), "the replicas and the selector stay")
	assert.Equal(t, []reason.Reason{{Code: reason.KeptByApply, Field: "spec.template.spec.nodeSelector", Object: "Deployment/default/web"}}, kept.Warnings)

	live.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": "n0"}}}}}`}
	removed := apply(t, world(t, 3, "4", live), next)
	assert.Equal(t, [3]int{3, 3, 3}, counts(t, removed), "what the last apply set goes")

	next.Spec.Replicas = ptr[int32](2)
	scaled := apply(t, removed.After, next)
	next.Spec.Replicas = nil
	assert.Equal(t, [3]int{1, 1, 1}, counts(t, apply(t, scaled.After, next)), "replicas that were applied fall back to 1")
}

func TestWorkloadsMakeTheirPods(t *testing.T) {
	const pod = `{spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}`
	config := simulate.Config{CustomKinds: []simulate.CustomKind{{Kind: schema.GroupKind{Group: "example.com", Kind: "Fleet"}, Template: "spec.pod", Replicas: []string{"spec.size"}}}}
	for text, want := range map[string]int{
		`kind: Job, apiVersion: batch/v1, spec: {parallelism: 5, completions: 9, template: ` + pod + `}, status: {succeeded: 7}`:                                             2,
		`kind: CronJob, apiVersion: batch/v1, spec: {schedule: "@daily", jobTemplate: {spec: {parallelism: 3, template: ` + pod + `}}}`:                                      3,
		`kind: ReplicationController, apiVersion: v1, spec: {replicas: 2, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}`:                2,
		`kind: Pod, apiVersion: v1, spec: {containers: [{name: a, image: a}]}`:                                                                                               1,
		`kind: Rollout, apiVersion: argoproj.io/v1alpha1, spec: {replicas: 3, template: ` + pod + `}`:                                                                        3,
		`kind: JobSet, apiVersion: jobset.x-k8s.io/v1alpha2, spec: {replicatedJobs: [{name: w, replicas: 2, template: {spec: {parallelism: 3, template: ` + pod + `}}}]}`:    6,
		`kind: RayCluster, apiVersion: ray.io/v1, spec: {headGroupSpec: {template: ` + pod + `}, workerGroupSpecs: [{groupName: w, minReplicas: 3, template: ` + pod + `}]}`: 4,
		`kind: Fleet, apiVersion: example.com/v1, spec: {size: 7, pod: ` + pod + `}`:                                                                                         7,
	} {
		o := apply(t, configured(t, config, apps.Nodes(1, "4")...), parse(t, "---\n{metadata: {name: a}, "+text+"}")...)
		assert.Equal(t, reason.Yes, o.Completes, text)
		assert.Equal(t, [3]int{want, want, want}, counts(t, o), text)
	}
}

func TestAnAutoscalerBoundsTheReplicas(t *testing.T) {
	hpa := parse(t, `
		apiVersion: autoscaling/v1
		kind: HorizontalPodAutoscaler
		metadata: {name: web}
		spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 3, maxReplicas: 5}`)
	for replicas, want := range map[int32]int{0: 0, 1: 3, 4: 4, 9: 5} {
		assert.Equal(t, [3]int{want, want, want}, counts(t, apply(t, world(t, 2, "4", hpa...), apps.Deployment(replicas, web("app:1", "1")))))
	}
}

func TestBadInputIsAnError(t *testing.T) {
	for message, o := range map[string]runtime.Object{
		"objects[0]: the object is nil":  (*corev1.Pod)(nil),
		"Pod: metadata.name is missing":  &corev1.Pod{},
		"not an object with metadata":    &corev1.PodList{},
		"at most 200000 replicas in all": apps.Deployment(simulate.MaxReplicas+1, web("app:1", "1")),
		"spec.replicas":                  parse(t, `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": {"replicas": "many"}}`)[0],
	} {
		_, err := simulate.New(simulate.Config{}, o)
		require.ErrorContains(t, err, message)
		_, err = (*simulate.World)(nil).Apply(t.Context(), o)
		require.ErrorContains(t, err, message)
	}
}

func TestEveryCallStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	w := world(t, 2, "4", apps.Deployment(2, web("app:1", "1")))
	_, applyErr := w.Apply(ctx)
	_, drainErr := w.Drain(ctx, "n0")
	_, loseErr := w.Lose(ctx, "n0")
	_, undrainableErr := w.Undrainable(ctx)
	_, reviewErr := w.Review(ctx, simulate.ReviewOptions{})
	for _, err := range []error{applyErr, drainErr, loseErr, undrainableErr, reviewErr} {
		require.ErrorIs(t, err, context.Canceled)
	}
	assert.Equal(t, reason.Yes, drain(t, w, "n0").Completes, "the World is unharmed")
}

func TestALargeWorkloadFillsEveryNode(t *testing.T) {
	o := apply(t, world(t, 7, "10"), apps.Deployment(1000, web("app:1", "100m")))
	assert.Equal(t, [3]int{1000, 700, 700}, counts(t, o))
	assert.Equal(t, "add 3 more nodes like n0 and n1", stall(t, o).Fixes[0].Summary)
}

func TestAWorldIsSafeToShare(t *testing.T) {
	w := world(t, 4, "4", apps.Deployment(6, web("app:1", "1")), apps.Budget("web", "", "1"), apps.Quota("pods", "9"))
	var group sync.WaitGroup
	for i := range 4 {
		group.Add(1)
		go func() {
			defer group.Done()
			applied, applyErr := w.Apply(t.Context(), apps.Deployment(6, web("app:2", "1")))
			drained, drainErr := w.Drain(t.Context(), "n"+strconv.Itoa(i))
			_, undrainableErr := w.Undrainable(t.Context())
			_, reviewErr := w.Review(t.Context(), simulate.ReviewOptions{Thorough: true})
			assert.NoError(t, errors.Join(applyErr, drainErr, undrainableErr, reviewErr))
			assert.Equal(t, []reason.Verdict{reason.Yes, reason.Yes}, []reason.Verdict{applied.Completes, drained.Completes})
		}()
	}
	group.Wait()
}

func TestMistakesThatOnlyTheControllerMeets(t *testing.T) {
	selecting := func(kind, settings, label string) []string {
		return all(strings.ReplaceAll(controller(kind, "web", settings, v1), "app: web", "app: web, "+label))
	}
	finalized := func(name string) []string {
		return all(strings.Replace(deployment(1, v1), "{metadata: {", "{metadata: {finalizers: ["+name+"], ", 1))
	}
	const claim = "{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: '', resources: {requests: {storage: %s}}}}"
	const disk = "*PersistentVolume disk spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /d}}"
	const firstPod = "statefulset.kubernetes.io/pod-name: web-0"
	twice := controller("StatefulSet", "web", fmt.Sprintf("volumeClaimTemplates: ["+claim+", "+claim+"]", "9Gi", "1Gi"), v1)
	cron := "CronJob nightly spec: {schedule: '@daily', jobTemplate: {spec: {activeDeadlineSeconds: 0, template: {spec: {restartPolicy: Never, " + v1 + "}}}}}"
	node, lost, runs := all(hosts(1, "4")), ending{no, "SelectorLosesPods", ""}, ending{completes: yes}
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"a Deployment selects a hash":    {node, selecting("Deployment", "", "pod-template-hash: abc"), lost},
		"so does a DaemonSet":            {node, selecting("DaemonSet", "", "controller-revision-hash: abc"), lost},
		"so does a StatefulSet":          {node, selecting("StatefulSet", "", "controller-revision-hash: abc"), lost},
		"a ReplicaSet may":               {node, selecting("ReplicaSet", "", "pod-template-hash: abc"), runs},
		"a DaemonSet selects generation": {node, selecting("DaemonSet", "", "pod-template-generation: '4'"), ending{unknown, "pod-template-generation", ""}},
		"it selects its only pod":        {node, selecting("StatefulSet", "replicas: 1", firstPod), runs},
		"it selects one of two by name":  {node, selecting("StatefulSet", "replicas: 2", firstPod), lost},
		"it selects one of two by index": {node, selecting("StatefulSet", "replicas: 2", "apps.kubernetes.io/pod-index: '0'"), lost},
		"a Job with a deadline of 0":     {node, all(job("solve", "activeDeadlineSeconds: 0", v1)), ending{no, "NoTimeToRun", ""}},
		"a running Job that gets one":    {append(node, "*"+job("solve", "", v1), owned("solve-a", "Job/solve", "n0", v1, ready)), all(job("solve", "activeDeadlineSeconds: 0", v1)), ending{unknown, "a deadline of 0", ""}},
		"a CronJob with one":             {node, all(cron), ending{no, "NoTimeToRun", ""}},
		"a Job with a later deadline":    {node, all(job("solve", "activeDeadlineSeconds: 60", v1)), runs},
		"a finalizer without a domain":   {node, finalized("cleanup"), ending{no, "metadata.finalizers", ""}},
		"one with a domain":              {node, finalized("example.com/cleanup"), runs},
		"the last claim of a name wins":  {append(node, disk), all(twice), runs},
	})
}
