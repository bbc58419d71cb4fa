package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/kubematch/kubematch/fit"
)

const recheck = 100 * time.Millisecond

func newNode(name string, labels map[string]string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("2"), "pods": resource.MustParse("10")}},
	}
}

func newPod(name, cpu, nodeName string, nodeSelector map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: corev1.PodSpec{NodeName: nodeName, NodeSelector: nodeSelector, Containers: []corev1.Container{{
			Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
		}}},
	}
}

func untyped(t *testing.T, kind schema.GroupVersionKind, object client.Object) *unstructured.Unstructured {
	t.Helper()
	object.GetObjectKind().SetGroupVersionKind(kind)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	require.NoError(t, err)
	return &unstructured.Unstructured{Object: fields}
}

func rbacObjects(t *testing.T) (objects []*unstructured.Unstructured) {
	t.Helper()
	text, err := os.ReadFile("rbac.yaml")
	require.NoError(t, err)
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		objects = append(objects, object)
	}
}

func TestTheRoleWatchesExactlyTheSchedulersKinds(t *testing.T) {
	var role rbacv1.ClusterRole
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(rbacObjects(t)[1].Object, &role))
	var granted, needed []schema.GroupResource
	for _, rule := range role.Rules {
		for _, name := range rule.Resources {
			if slices.Contains(rule.Verbs, "watch") {
				granted = append(granted, schema.GroupResource{Group: rule.APIGroups[0], Resource: name})
			}
		}
	}
	for _, kind := range fit.Kinds() {
		plural, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
		needed = append(needed, plural.GroupResource())
	}
	assert.ElementsMatch(t, needed, granted)
}

func TestASlowSyncHoldsUpTheWorkersButNotTheStart(t *testing.T) {
	var listed atomic.Bool
	var f source.SyncingSource = &feed{informers: slowInformers{listed: &listed}, kinds: []schema.GroupVersionKind{podKind}}
	require.NoError(t, f.Start(t.Context(), nil))
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	require.ErrorContains(t, f.WaitForSync(expired), "did not sync")
	listed.Store(true)
	require.NoError(t, f.WaitForSync(t.Context()))
}

// slowInformers is its own informer and registration, which has synced once listed is set.
type slowInformers struct {
	cache.Informers
	cache.Informer
	listed *atomic.Bool
}

func (s slowInformers) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return s, nil
}

func (s slowInformers) AddEventHandler(toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return s, nil
}

func (s slowInformers) HasSynced() bool { return s.listed.Load() }

func TestTombstonesFreeTheirRoom(t *testing.T) {
	f := feed{cluster: fit.NewCluster(), queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[ctrl.Request]())}
	defer f.queue.ShutDown()
	pods, nodes := f.handler(podKind), f.handler(nodeKind)
	room := func() int { return f.cluster.Check(newPod("probe", "1", "", nil)).Count() }

	pods.OnAdd(untyped(t, podKind, newPod("hog", "2", "n", nil)), true)
	nodes.OnAdd(untyped(t, nodeKind, newNode("n", nil)), true)
	assert.Equal(t, 0, room())
	pods.OnDelete(toolscache.DeletedFinalStateUnknown{Key: "default/hog"})
	assert.Equal(t, 1, room())
	nodes.OnDelete(toolscache.DeletedFinalStateUnknown{Key: "n"})
	assert.Equal(t, 0, room())
}

func TestOnlyTheLogGetsAFix(t *testing.T) {
	r, node := reporter{cluster: fit.NewCluster()}, newNode("secret", nil)
	node.Spec.Unschedulable = true
	r.cluster.SetNode(node)
	got := r.whyPending(newPod("p", "1", "", nil))
	assert.Equal(t, "0/1 nodes are available: 1 node(s) were unschedulable.", got.message)
	assert.Contains(t, got.fix, "uncordon the node secret")
}

// plane is a real API server, seen by its administrator.
type plane struct {
	client.Client
	t           *testing.T
	environment *envtest.Environment
}

func startPlane(t *testing.T) plane {
	t.Helper()
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Skip("set KUBEBUILDER_ASSETS to a folder with etcd and kube-apiserver")
	}
	ctrl.SetLogger(logr.Discard())
	environment := &envtest.Environment{UseExistingCluster: new(bool)}
	// No controller runs that would lift a new node's taint, or make service accounts.
	environment.ControlPlane.GetAPIServer().Configure().Set("disable-admission-plugins", "ServiceAccount,TaintNodesByCondition")
	config, err := environment.Start()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, environment.Stop()) })
	c, err := client.New(config, client.Options{})
	require.NoError(t, err)
	return plane{c, t, environment}
}

func (p plane) create(objects ...client.Object) {
	for _, object := range objects {
		require.NoError(p.t, p.Create(p.t.Context(), object))
	}
}

// startController runs the controller with no more rights than rbac.yaml gives it.
func (p plane) startController() {
	for _, object := range rbacObjects(p.t) {
		p.create(object)
	}
	account, err := p.environment.AddUser(envtest.User{Name: "system:serviceaccount:kube-system:kubematch"}, nil)
	require.NoError(p.t, err)
	manager, err := newManager(account.Config(), recheck)
	require.NoError(p.t, err)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- manager.Start(ctx) }()
	p.t.Cleanup(func() {
		stop()
		assert.NoError(p.t, <-stopped)
	})
}

func (p plane) events(t require.TestingT, pod string) []corev1.Event {
	var list corev1.EventList
	require.NoError(t, p.List(p.t.Context(), &list, client.MatchingFields{"involvedObject.name": pod}))
	return list.Items
}

// awaitEvent waits until the pod's newest Event has the reason, and the parts in its message.
func (p plane) awaitEvent(pod, reason string, parts ...string) (newest corev1.Event) {
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		events := p.events(t, pod)
		require.NotEmpty(t, events)
		newest = events[len(events)-1]
		assert.Equal(t, reason, newest.Reason)
		for _, part := range parts {
			assert.Contains(t, newest.Message, part)
		}
	}, 30*time.Second, recheck)
	return newest
}

func TestAgainstARealAPIServer(t *testing.T) {
	p := startPlane(t)
	ssd := map[string]string{"disk": "ssd"}
	node, resident := newNode("n1", ssd), newPod("resident", "1500m", "n1", ssd)
	p.create(node, resident, newPod("small", "100m", "", nil), newPod("big", "1", "", nil))
	p.startController()

	// What was there before the start counts.
	assert.Equal(t, "0/1 nodes are available: 1 Insufficient cpu.", p.awaitEvent("big", noNodeFits).Message)

	node.Labels = map[string]string{"disk": "secret"}
	require.NoError(t, p.Update(t.Context(), node))
	assert.NotContains(t, p.awaitEvent("resident", nodeAffinityBroken, "n1", "disk=ssd").Message, "secret")

	// A pending pod is looked at again, and a deleted one no longer takes room.
	large := newPod("large", "2", "", nil)
	large.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: "rack", WhenUnsatisfiable: corev1.DoNotSchedule}}
	p.create(large)
	p.awaitEvent("large", noNodeFits, "Insufficient cpu")
	require.NoError(t, p.Delete(t.Context(), resident, client.GracePeriodSeconds(0)))
	p.awaitEvent("large", noNodeFits, "missing required label")

	// The other kinds are fed too, and a claim that is not among them does not exist.
	stateful := newPod("stateful", "100m", "", nil)
	stateful.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	p.create(stateful)
	p.awaitEvent("stateful", noNodeFits, `persistentvolumeclaim "data" not found`)
	p.create(&corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
		},
	})
	p.awaitEvent("stateful", noNodeFits, "unbound immediate PersistentVolumeClaims")

	assert.Empty(t, p.events(t, "small"), "it fits")
	if events := p.events(t, "big"); assert.Len(t, events, 1) {
		assert.EqualValues(t, 1, events[0].Count, "the same news is told once")
	}
}
