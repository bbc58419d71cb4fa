package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"math/rand"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/reason"
)

// eachGang runs a subtest for each gang, and logs how often each outcome came.
func eachGang(t *testing.T, count int, compare func(t *testing.T, r *rand.Rand) (outcome string)) {
	t.Helper()
	seed, seen := proptest.Seed(t), map[string]int{}
	for i := range count {
		t.Run(strconv.Itoa(i), func(t *testing.T) { seen[compare(t, rand.New(rand.NewSource(seed<<32+int64(i))))]++ })
	}
	t.Log(seen)
	assert.NotEmpty(t, seen)
}

func outcomeOf(r fit.GangResult) string {
	if r.Rearranged() {
		return "rearranged"
	}
	return r.Verdict().String()
}

// drawMembers draws pods of a few shapes.
func drawMembers(r *rand.Rand, shapes []*corev1.Pod, store func(runtime.Object) runtime.Object) (g fit.Gang) {
	for i := range 2 + r.Intn(5) {
		pod := proptest.Pick(r, shapes...).DeepCopy()
		pod.Name = fmt.Sprint("member-", i)
		g.Pods = append(g.Pods, store(pod).(*corev1.Pod))
	}
	g.MinCount = proptest.Pick(r, len(g.Pods), 1+r.Intn(len(g.Pods)))
	return g
}

// placeWithPlugins gives each pod in turn the node that the plugins find best, or "".
func placeWithPlugins(t *testing.T, objects []runtime.Object, pods []*corev1.Pod) (nodes []string, placed int) {
	t.Helper()
	for _, pod := range pods {
		var node string
		switch a := newKubeScheduler(t, objects).filter(pod); len(a.feasible) {
		case 0:
		case 1:
			node = a.names()[0]
		default:
			node = a.best()
		}
		if nodes = append(nodes, node); node != "" {
			bound := pod.DeepCopy()
			bound.Spec.NodeName = node
			objects, placed = append(slices.Clip(objects), bound), placed+1
		}
	}
	return nodes, placed
}

func TestAGangGoesWhereThePluginsPutIt(t *testing.T) {
	store := apiServer(t)
	eachGang(t, podCount(t)/100, func(t *testing.T, r *rand.Rand) string {
		t.Helper()
		objects, probe := drawLively(r)
		for _, name := range sample.Namespaces() {
			objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
		for i := range objects {
			objects[i] = store(objects[i])
		}
		g := drawMembers(r, []*corev1.Pod{probe("a"), probe("b")}, store)
		ours := newCluster(t, objects).CheckGang(g)
		nodes, placed := placeWithPlugins(t, objects, g.Pods)
		if placed >= g.MinCount {
			require.Equal(t, "yes", outcomeOf(ours), ours.Reasons())
			require.Equal(t, nodes, ours.Nodes())
		} else {
			require.NotEqual(t, "yes", outcomeOf(ours), "theirs: %v; ours: %v", nodes, ours.Nodes())
		}
		return outcomeOf(ours)
	})
}

// schedulesPodGroup runs the whole scheduler, and reports whether its first try finds the gang a place.
func schedulesPodGroup(t *testing.T, objects []runtime.Object, g fit.Gang) bool {
	t.Helper()
	group := &schedulingv1.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "gang", UID: "gang"}}
	group.Spec.SchedulingPolicy.Gang = &schedulingv1.GangSchedulingPolicy{MinCount: int32(g.MinCount)}
	if g.TopologyKey != "" {
		group.Spec.SchedulingConstraints = &schedulingv1.PodGroupSchedulingConstraints{Topology: []schedulingv1.TopologyConstraint{{Key: g.TopologyKey}}}
	}
	objects = append(slices.Clip(objects), group)
	for _, pod := range g.Pods {
		member := pod.DeepCopy()
		member.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &group.Name}
		objects = append(objects, member)
	}
	client := fake.NewSimpleClientset(objects...)
	client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil }) // bindings

	ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), logr.Discard()))
	factory, stopped := informers.NewSharedInformerFactory(client, 0), make(chan struct{})
	defer func() { cancel(); factory.Shutdown() }()
	theirs, err := scheduler.New(ctx, client, factory, nil, func(string) events.EventRecorderLogger { return &events.FakeRecorder{} })
	require.NoError(t, err)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	require.NoError(t, theirs.WaitForHandlersSync(ctx))
	changes, err := client.Tracker().Watch(schedulingv1.SchemeGroupVersion.WithResource("podgroups"), group.Namespace)
	require.NoError(t, err)
	defer changes.Stop()
	go func() { theirs.Run(ctx); close(stopped) }()
	defer func() { cancel(); <-stopped }()

	// The members that are left over are tried again, so only the first change counts.
	var condition metav1.Condition
	select {
	case event := <-changes.ResultChan():
		condition = event.Object.(*schedulingv1.PodGroup).Status.Conditions[0]
	case <-time.After(time.Minute):
		t.Fatal("the scheduler did not try the PodGroup")
	}
	require.NotEqual(t, "SchedulerError", condition.Reason, condition.Message)
	return condition.Status == metav1.ConditionTrue
}

// drawWorker draws a pod whose rule, if it has one, is about the others of its job.
func drawWorker(r *rand.Rand) *corev1.Pod {
	job := &metav1.LabelSelector{MatchLabels: map[string]string{"job": "train"}}
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(proptest.Pick(r, "1", "1500m", "2", "3"))}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Labels: job.MatchLabels}}
	pod.Spec.Containers = []corev1.Container{{Name: "worker", Image: "worker", Resources: corev1.ResourceRequirements{Requests: requests}}}
	terms := []corev1.PodAffinityTerm{{LabelSelector: job, TopologyKey: proptest.Pick(r, "rack", corev1.LabelHostname)}}
	switch r.Intn(6) {
	case 0:
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	case 1:
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	case 2:
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: terms[0].TopologyKey, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: job}}
	}
	return pod
}

// The scheduler breaks ties at random, so it may miss a place that there is. It cannot for pods of one shape
// that have no rule about each other.
func TestTheSchedulerAgreesOnPodGroups(t *testing.T) {
	setGates := func(on bool) {
		require.NoError(t, utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{"GenericWorkload": on, "TopologyAwareWorkloadScheduling": on}))
	}
	setGates(true)
	defer setGates(false)
	store := apiServer(t)
	eachGang(t, podCount(t)/80, func(t *testing.T, r *rand.Rand) string {
		t.Helper()
		objects := []runtime.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}}}
		for i := range 2 + r.Intn(3) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}}
			node.Labels = map[string]string{corev1.LabelHostname: node.Name, "rack": proptest.Pick(r, "a", "b")}
			node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(proptest.Pick(r, "2", "4")), corev1.ResourcePods: resource.MustParse("110")}
			objects = append(objects, node)
		}
		shapes := proptest.List(r, 1, 2, drawWorker)
		g := drawMembers(r, shapes, store)
		g.TopologyKey = proptest.Pick(r, "", "rack")
		ours, scheduled := newCluster(t, objects).CheckGang(g), schedulesPodGroup(t, objects, g)
		plain := len(shapes) == 1 && shapes[0].Spec.Affinity == nil && shapes[0].Spec.TopologySpreadConstraints == nil
		if scheduled || plain {
			require.Equal(t, scheduled, ours.Verdict() == reason.Yes, "ours: %v %v", ours.Nodes(), ours.Reasons())
		}
		return fmt.Sprint(outcomeOf(ours), " within ", cmp.Or(g.TopologyKey, "all"), ", scheduled: ", scheduled)
	})
}
