package main

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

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

func TestTombstonesFreeTheirRoom(t *testing.T) {
	f := feed{fit.NewCluster(), workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[ctrl.Request]())}
	defer f.queue.ShutDown()
	pods, nodes := handle(f.setPod, f.deletePod), handle(f.setNode, f.deleteNode)
	room := func() int { return f.cluster.Check(newPod("probe", "1", "", nil)).Count() }

	pods.OnAdd(newPod("hog", "2", "n", nil), true)
	nodes.OnAdd(newNode("n", nil), true)
	assert.Equal(t, 0, room())
	pods.OnDelete(toolscache.DeletedFinalStateUnknown{Key: "default/hog"})
	assert.Equal(t, 1, room())
	nodes.OnDelete(toolscache.DeletedFinalStateUnknown{Key: "n"})
	assert.Equal(t, 0, room())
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
	manifest, err := os.Open("rbac.yaml")
	require.NoError(p.t, err)
	for decoder := yaml.NewYAMLToJSONDecoder(manifest); ; {
		object := &unstructured.Unstructured{}
		if err = decoder.Decode(object); errors.Is(err, io.EOF) {
			break
		}
		require.NoError(p.t, err)
		p.create(object)
	}
	require.NoError(p.t, manifest.Close())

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
	p.awaitEvent("big", noNodeFits, "0/1 nodes are available: 1 Insufficient cpu.", "Fix: ", "500m")

	node.Labels = map[string]string{"disk": "secret"}
	require.NoError(t, p.Update(t.Context(), node))
	assert.NotContains(t, p.awaitEvent("resident", nodeAffinityBroken, "n1", "disk=ssd").Message, "secret")

	// A pending pod is looked at again, and a deleted one no longer takes room.
	p.create(newPod("huge", "3", "", nil))
	p.awaitEvent("huge", noNodeFits, "500m")
	require.NoError(t, p.Delete(t.Context(), resident, client.GracePeriodSeconds(0)))
	p.awaitEvent("huge", noNodeFits, "to 2")

	assert.Empty(t, p.events(t, "small"), "it fits")
	if events := p.events(t, "big"); assert.Len(t, events, 1) {
		assert.EqualValues(t, 1, events[0].Count, "the same news is told once")
	}
}
