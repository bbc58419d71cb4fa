package kubernetes

import (
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/race"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/release"
)

// samplingScheduler runs kube-scheduler's own cycle, which stops at a sample of the nodes. It has the
// default profile and one thread. The queue and the calls to the API server are left out.
type samplingScheduler struct {
	*kubeScheduler // the same scheduler, asked about every node
	scheduler      *scheduler.Scheduler
	snapshot       *cache.Snapshot
}

func newSamplingScheduler(b *testing.B, s *scene.Scene) samplingScheduler {
	b.Helper()
	whole, snapshot := &kubeScheduler{ctx: klog.NewContext(b.Context(), logr.Discard())}, cache.NewEmptySnapshot()
	var listed []runtime.Object
	for _, app := range s.Apps {
		listed, whole.budgets = append(listed, app.ReplicaSet, app.Service), append(whole.budgets, app.Budget)
	}
	for _, namespace := range s.Namespaces {
		listed = append(listed, namespace)
	}
	client := fake.NewSimpleClientset(listed...)
	factory := informers.NewSharedInformerFactory(client, 0)
	recorder := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	theirs, err := scheduler.New(whole.ctx, client, factory, nil, recorder, scheduler.WithParallelism(1), scheduler.WithNodeInfoSnapshot(snapshot))
	require.NoError(b, err)
	factory.Start(whole.ctx.Done())
	b.Cleanup(func() { theirs.SchedulingQueue.Close(); factory.Shutdown() })
	factory.WaitForCacheSync(whole.ctx.Done())
	for _, node := range s.Nodes {
		theirs.Cache.AddNode(logr.Discard(), node)
	}
	for _, pod := range s.Pods {
		require.NoError(b, theirs.Cache.AddPod(logr.Discard(), pod))
	}
	require.NoError(b, theirs.Cache.UpdateSnapshot(logr.Discard(), snapshot))

	whole.framework = theirs.Profiles[corev1.DefaultSchedulerName]
	whole.nodes, err = snapshot.List()
	require.NoError(b, err)
	for _, plugin := range whole.framework.PreEnqueuePlugins() {
		if preemption, ok := plugin.(*defaultpreemption.DefaultPreemption); ok {
			whole.preemption = preemption
		}
	}
	return samplingScheduler{whole, theirs, snapshot}
}

func queued(t require.TestingT, pod *corev1.Pod) *framework.QueuedPodInfo {
	info, err := framework.NewPodInfo(pod)
	require.NoError(t, err)
	return &framework.QueuedPodInfo{PodInfo: info}
}

// schedule chooses a node, and returns the copy of the pod that the cache now holds there.
func (s samplingScheduler) schedule(t require.TestingT, pod *framework.QueuedPodInfo) *corev1.Pod {
	require.NoError(t, s.scheduler.Cache.UpdateSnapshot(logr.Discard(), s.snapshot))
	result, err := s.scheduler.SchedulePod(s.ctx, s.framework, framework.NewCycleState(), pod)
	require.NoError(t, err)
	assumed := pod.Pod.DeepCopy()
	assumed.Spec.NodeName = result.SuggestedHost
	require.NoError(t, s.scheduler.Cache.AssumePod(logr.Discard(), assumed))
	return assumed
}

// nominate finds that the pod fits nowhere, and chooses victims from a sample of the nodes. It evicts nothing.
func (s samplingScheduler) nominate(t require.TestingT, pod *framework.QueuedPodInfo) fit.Preemption {
	state := framework.NewCycleState()
	_, err := s.scheduler.SchedulePod(s.ctx, s.framework, state, pod)
	var unfit *framework.FitError
	require.ErrorAs(t, err, &unfit)
	nodes, err := unfit.Diagnosis.NodeToStatus.NodesForStatusCode(s.snapshot, fwk.Unschedulable)
	require.NoError(t, err)
	offset, wanted := s.preemption.GetOffsetAndNumCandidates(int32(len(nodes)))
	candidates, _, err := s.preemption.Evaluator.DryRunPreemption(s.ctx, state, pod.Pod, nodes, s.budgets, offset, wanted)
	require.NoError(t, err)
	best := s.preemption.Evaluator.SelectCandidate(s.ctx, candidates)
	return fit.Preemption{Node: best.Name(), BudgetViolations: int(best.Victims().NumPDBViolations)}
}

// BenchmarkScheduler has 5,000 nodes and 150,000 pods. A scheduler that samples may choose another node than
// kubematch, so the scores and victims are first compared with sampling off.
func BenchmarkScheduler(b *testing.B) {
	s := scene.New(5000)
	theirs, ours := newSamplingScheduler(b, s), newCluster(b, s.Watched())
	pods := s.Pending(scene.Plain, scene.ZoneSpread, scene.PrefersApart, scene.AntiAffinity)[:8]
	for _, pod := range pods {
		require.Equal(b, "ranked", compare(b, theirs.kubeScheduler, ours, pod))
	}
	race.Run(b, "Best-of-all-nodes", len(pods),
		func(i int) string { return theirs.filter(pods[i%len(pods)]).best() },
		func(i int) string { node, _ := ours.Best(pods[i%len(pods)]); return node })

	urgent := queued(b, s.Urgent())
	require.Equal(b, "preempts", compare(b, theirs.kubeScheduler, ours, urgent.Pod))
	racePreempt := func(name string, c *fit.Cluster, given []policyv1.PodDisruptionBudget) {
		race.RunWith(b, name, 1,
			func(t require.TestingT, sampled, best fit.Preemption) {
				require.NotEmpty(t, best.Node)
				require.LessOrEqual(t, best.BudgetViolations, sampled.BudgetViolations)
			},
			func(int) fit.Preemption { return theirs.nominate(b, urgent) },
			func(int) fit.Preemption { p, _ := c.Preempt(urgent.Pod, given...); return p })
	}
	racePreempt("Preempt", ours, nil)
	withoutBudgets := ours.Clone()
	var budgets []policyv1.PodDisruptionBudget
	for _, app := range s.Apps {
		require.NoError(b, withoutBudgets.Remove(app.Budget))
		budgets = append(budgets, *app.Budget)
	}
	racePreempt("Preempt-given-budgets", withoutBudgets, budgets)

	nodes, running := scene.Decoded(s.Nodes[:1000]), scene.Decoded(s.Pods[:3000])
	race.Run(b, "SetNode-unchanged", len(nodes),
		func(i int) error {
			node := nodes[i%len(nodes)]
			theirs.scheduler.Cache.UpdateNode(logr.Discard(), node, node)
			return nil
		},
		func(i int) error { ours.SetNode(nodes[i%len(nodes)]); return nil })
	race.Run(b, "SetPod-unchanged", len(running),
		func(i int) error {
			pod := running[i%len(running)]
			return theirs.scheduler.Cache.UpdatePod(logr.Discard(), pod, pod)
		},
		func(i int) error { ours.SetPod(running[i%len(running)]); return nil })

	raceBestAndBind(b, s.Apps[1:201], theirs, ours)
}

// raceBestAndBind places a replica of each app in turn, and first takes away the one that it placed last time.
func raceBestAndBind(b *testing.B, apps []scene.App, theirs samplingScheduler, ours *fit.Cluster) {
	b.Helper()
	pods, assumed := make([]*framework.QueuedPodInfo, len(apps)), make([]*corev1.Pod, len(apps))
	for i, app := range apps {
		pods[i] = queued(b, app.Replica(0))
	}
	before, checked := ours.Clone(), 0
	race.RunWith(b, "Best+Bind", 32,
		func(t require.TestingT, sampled, best string) {
			feasible := before.Check(pods[checked].Pod)
			require.True(t, feasible.Has(sampled) && feasible.Has(best), "theirs: %s; ours: %s", sampled, best)
			checked = (checked + 1) % 32
		},
		func(i int) string {
			i %= len(pods)
			if assumed[i] != nil {
				require.NoError(b, theirs.scheduler.Cache.ForgetPod(logr.Discard(), assumed[i]))
			}
			assumed[i] = theirs.schedule(b, pods[i])
			return assumed[i].Spec.NodeName
		},
		func(i int) string {
			pod := pods[i%len(pods)].Pod
			ours.DeletePod(pod.Namespace, pod.Name)
			node, _ := ours.Best(pod)
			ours.Bind(pod, node)
			return node
		})
}

// BenchmarkDevices sets a whole Check beside upstream's allocator alone, run on each of 1,000 nodes of
// eight GPUs. The peer gets its compiled selectors and the set of devices in use for free.
func BenchmarkDevices(b *testing.B) {
	s, pods := scene.GPUs(1000)
	ctx := klog.NewContext(b.Context(), logr.Discard())
	inUse, selectors, ours := allocatedState(s.Allocated, release.Newest()), cel.NewCache(10, celFeatures), newCluster(b, s.Objects())
	// The claims differ in cost, so one piece of the work is all four.
	race.RunWith(b, "Check", 1, func(t require.TestingT, peer, ours [][]string) {
		for i := range pods {
			require.NotEmpty(t, ours[i])
			race.SameElements(t, peer[i], ours[i])
		}
	}, func(int) [][]string {
		feasible := make([][]string, len(pods))
		for i := range pods {
			allocator, err := structured.NewAllocator(ctx, allocatorFeatures(release.Newest()), inUse, deviceClasses(s.Classes), s.Slices, selectors)
			require.NoError(b, err)
			for _, node := range s.Nodes {
				if results, _ := allocator.Allocate(ctx, node, s.Pending[i:i+1]); results != nil {
					feasible[i] = append(feasible[i], node.Name)
				}
			}
		}
		return feasible
	}, func(int) (feasible [][]string) {
		for _, pod := range pods {
			feasible = append(feasible, ours.Check(pod).Feasible())
		}
		return feasible
	})
}
