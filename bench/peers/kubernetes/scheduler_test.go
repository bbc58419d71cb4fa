package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/fit/dra"
	"github.com/kubematch/kubematch/release"
)

// kubeScheduler is kube-scheduler's default profile on a snapshot, with one thread and no sampling of
// nodes. It schedules nothing: it is asked as cluster-autoscaler asks it.
type kubeScheduler struct {
	ctx        context.Context
	framework  framework.Framework
	preemption *defaultpreemption.DefaultPreemption
	nodes      []fwk.NodeInfo
	budgets    []*policyv1.PodDisruptionBudget
}

// newSchedulers gives the same stored objects to both sides.
func newSchedulers(tb testing.TB, objects []runtime.Object) (*kubeScheduler, *fit.Cluster) {
	tb.Helper()
	return newKubeScheduler(tb, objects), newCluster(tb, objects)
}

func newCluster(tb testing.TB, objects []runtime.Object) *fit.Cluster {
	tb.Helper()
	ours, err := fit.New(fit.Config{Release: release.Newest(), Complete: fit.Kinds(), Extensions: []fit.Extension{dra.Extension()}})
	require.NoError(tb, err)
	for _, object := range objects {
		require.NoError(tb, ours.Set(object))
	}
	return ours
}

func newKubeScheduler(tb testing.TB, objects []runtime.Object) *kubeScheduler {
	tb.Helper()
	s := &kubeScheduler{ctx: klog.NewContext(tb.Context(), logr.Discard())}
	// Pods on nodes go straight to the cache, as there may be very many.
	var bound []*corev1.Pod
	var watched []runtime.Object
	for _, object := range objects {
		switch object := object.(type) {
		case *corev1.Pod:
			if object.Spec.NodeName != "" {
				bound = append(bound, object)
				continue
			}
		case *policyv1.PodDisruptionBudget:
			s.budgets = append(s.budgets, object)
			continue
		}
		watched = append(watched, object)
	}

	client, snapshot := fake.NewSimpleClientset(watched...), cache.NewEmptySnapshot()
	factory := informers.NewSharedInformerFactory(client, 0)
	recorder := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	theirs, err := scheduler.New(s.ctx, client, factory, nil, recorder, scheduler.WithParallelism(1), scheduler.WithNodeInfoSnapshot(snapshot))
	require.NoError(tb, err)
	factory.Start(s.ctx.Done())
	// Not a Cleanup: the parent of a parallel test keeps those, and so would keep thousands of schedulers.
	context.AfterFunc(s.ctx, func() { theirs.SchedulingQueue.Close(); factory.Shutdown() })
	time.Sleep(10 * time.Millisecond) // mostly spares the next two calls their pause of 100 ms
	factory.WaitForCacheSync(s.ctx.Done())
	require.NoError(tb, theirs.WaitForHandlersSync(s.ctx))
	for _, pod := range bound {
		if phase := pod.Status.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			require.NoError(tb, theirs.Cache.AddPod(logr.Discard(), pod))
		}
	}
	require.NoError(tb, theirs.Cache.UpdateSnapshot(logr.Discard(), snapshot))

	s.framework = theirs.Profiles[corev1.DefaultSchedulerName]
	s.nodes, err = snapshot.List()
	require.NoError(tb, err)
	for _, plugin := range s.framework.PreEnqueuePlugins() {
		if preemption, ok := plugin.(*defaultpreemption.DefaultPreemption); ok {
			s.preemption = preemption
		}
	}
	return s
}

// attempt is one pod after the filters.
type attempt struct {
	*kubeScheduler
	pod       *corev1.Pod
	state     fwk.CycleState
	feasible  []fwk.NodeInfo
	diagnosis framework.Diagnosis
	err       error
}

func (s *kubeScheduler) filter(pod *corev1.Pod) *attempt {
	a := &attempt{kubeScheduler: s, pod: pod, state: framework.NewCycleState()}
	a.diagnosis.NodeToStatus = framework.NewDefaultNodeToStatus()
	narrowed, status, plugins := s.framework.RunPreFilterPlugins(s.ctx, a.state, pod)
	switch {
	case status.IsRejected():
		a.diagnosis.PreFilterMsg = status.Message()
		a.diagnosis.NodeToStatus.SetAbsentNodesStatus(status)
		return a
	case !status.IsSuccess():
		a.err = status.AsError()
		return a
	case !narrowed.AllNodes():
		a.diagnosis.NodeToStatus.SetAbsentNodesStatus(
			fwk.NewStatus(fwk.UnschedulableAndUnresolvable, fmt.Sprintf("node(s) didn't satisfy plugin(s) %v", sets.List(plugins))))
	}
	for _, node := range s.nodes {
		if !narrowed.AllNodes() && !narrowed.NodeNames.Has(node.Node().Name) {
			continue
		}
		switch status := s.framework.RunFilterPluginsWithNominatedPods(s.ctx, a.state, pod, node); status.Code() {
		case fwk.Success:
			a.feasible = append(a.feasible, node)
		case fwk.Error:
			a.feasible, a.err = nil, status.AsError()
			return a
		default:
			a.diagnosis.NodeToStatus.Set(node.Node().Name, status)
		}
	}
	return a
}

func (a *attempt) names() (names []string) {
	for _, node := range a.feasible {
		names = append(names, node.Node().Name)
	}
	slices.Sort(names)
	return names
}

func (a *attempt) message() string {
	if len(a.feasible) > 0 {
		return ""
	}
	return (&framework.FitError{Pod: a.pod, NumAllNodes: len(a.nodes), Diagnosis: a.diagnosis}).Error()
}

func (a *attempt) score() ([]fwk.NodePluginScores, error) {
	if status := a.framework.RunPreScorePlugins(a.ctx, a.state, a.pod, a.feasible); !status.IsSuccess() {
		return nil, status.AsError()
	}
	scores, status := a.framework.RunScorePlugins(a.ctx, a.state, a.pod, a.feasible)
	return scores, status.AsError()
}

// best breaks ties by name, where the scheduler does so at random.
func (a *attempt) best() string {
	scores, _ := a.score()
	var best fwk.NodePluginScores
	for i, s := range scores {
		if i == 0 || s.TotalScore > best.TotalScore || s.TotalScore == best.TotalScore && s.Name < best.Name {
			best = s
		}
	}
	return best.Name
}

// preempt chooses among all nodes, and evicts nothing.
func (a *attempt) preempt() (chosen fit.Preemption, err error) {
	statuses := a.diagnosis.NodeToStatus
	if eligible, _ := a.preemption.PodEligibleToPreemptOthers(a.ctx, a.pod, statuses.Get(a.pod.Status.NominatedNodeName)); !eligible {
		return chosen, nil
	}
	nodes, err := statuses.NodesForStatusCode(a.framework.SnapshotSharedLister().NodeInfos(), fwk.Unschedulable)
	if err != nil || len(nodes) == 0 {
		return chosen, err
	}
	candidates, _, err := a.preemption.Evaluator.DryRunPreemption(a.ctx, a.state, a.pod, nodes, a.budgets, 0, int32(len(nodes)))
	best := a.preemption.Evaluator.SelectCandidate(a.ctx, candidates)
	if best == nil {
		return chosen, err
	}
	chosen.Node, chosen.BudgetViolations = best.Name(), int(best.Victims().NumPDBViolations)
	for _, victim := range best.Victims().Pods {
		chosen.Victims = append(chosen.Victims, types.NamespacedName{Namespace: victim.Namespace, Name: victim.Name})
	}
	return chosen, nil
}

// compare requires the same answers of both sides, and returns which kind of answer that is.
func compare(t require.TestingT, theirs *kubeScheduler, ours *fit.Cluster, pod *corev1.Pod) (outcome string) {
	want, got := theirs.filter(pod), ours.Check(pod)
	require.Equal(t, want.err != nil, got.Err() != nil, "theirs: %v; ours: %v", want.err, got.Err())
	require.True(t, slices.Equal(want.names(), got.Feasible()), "theirs: %v %s; ours: %v %s", want.names(), want.message(), got.Feasible(), got.Message())
	require.Empty(t, got.NotChecked())
	if want.err != nil {
		return "error"
	}
	require.Equal(t, want.message(), got.Message())
	switch len(want.feasible) {
	case 0:
		return comparePreemption(t, want, ours)
	case 1:
		return "one node"
	default:
		return compareScores(t, want, ours)
	}
}

func compareScores(t require.TestingT, theirs *attempt, ours *fit.Cluster) (outcome string) {
	want, wantErr := theirs.score()
	got, err := ours.Rank(theirs.pod)
	require.Equal(t, wantErr != nil, err != nil, "theirs: %v; ours: %v", wantErr, err)
	if err != nil {
		return "scoring fails"
	}
	byNode := map[string]fit.NodeScore{}
	for _, score := range got {
		byNode[score.Node] = score
	}
	for _, score := range want {
		require.Equal(t, score.TotalScore, byNode[score.Name].Total, "theirs, weighted: %+v; ours: %+v", score, byNode[score.Name])
	}
	return "ranked"
}

func comparePreemption(t require.TestingT, theirs *attempt, ours *fit.Cluster) (outcome string) {
	want, err := theirs.preempt()
	got, ok := ours.Preempt(theirs.pod)
	require.Equal(t, want.Node, got.Node, "theirs: %+v %v; ours: %+v", want, err, got)
	require.ElementsMatch(t, want.Victims, got.Victims)
	require.Equal(t, want.BudgetViolations, got.BudgetViolations)
	if ok {
		return "preempts"
	}
	return "pending"
}
