package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	_ "k8s.io/kubernetes/pkg/apis/storage/install"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/testing/devicetest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/release"
)

// podsPerScene is how many pods are tried on the same cluster, which takes a new scheduler.
const podsPerScene = 200

// podCount is how many pods each test generates.
func podCount(t *testing.T) int {
	t.Helper()
	count, err := strconv.Atoi(cmp.Or(os.Getenv("KUBEMATCH_PODS"), "8000"))
	require.NoError(t, err)
	return count
}

// A drawer draws the objects of a cluster, and then each pod to ask about.
type drawer func(r *rand.Rand) (objects []runtime.Object, probe func(name string) *corev1.Pod)

func objectsOf(s sample.Scene) (objects []runtime.Object) {
	for _, node := range s.Nodes {
		objects = append(objects, node)
	}
	for _, pod := range s.Pods {
		objects = append(objects, pod)
	}
	for i := range s.Budgets {
		objects = append(objects, &s.Budgets[i])
	}
	return objects
}

func drawLively(r *rand.Rand) ([]runtime.Object, func(string) *corev1.Pod) {
	return objectsOf(sample.LivelyScene(r)), func(name string) *corev1.Pod { return sample.Newcomer(r, name) }
}

func drawCrowded(r *rand.Rand) ([]runtime.Object, func(string) *corev1.Pod) {
	return objectsOf(sample.CrowdedScene(r)), func(name string) *corev1.Pod { return sample.Preemptor(r, name) }
}

func drawStorage(r *rand.Rand) ([]runtime.Object, func(string) *corev1.Pod) {
	s := sample.Storage(r)
	return append(objectsOf(s.Scene), s.StorageObjects()...), func(name string) *corev1.Pod { return s.Mounting(r, name) }
}

func drawDevices(r *rand.Rand) ([]runtime.Object, func(string) *corev1.Pod) {
	s := devicetest.DrawScene(r)
	s.Classes[0].Spec.ExtendedResourceName = devicetest.Ptr(string(sample.GPU))
	s.Nodes[0].Status.Allocatable[sample.GPU] = *resource.NewQuantity(r.Int63n(4), resource.DecimalSI)
	for i := range 40 {
		s.Pending = append(s.Pending, devicetest.DrawClaim(r, fmt.Sprint("claim", i)))
	}
	container := func(r *rand.Rand) corev1.Container {
		name := proptest.Pick(r, sample.GPU, sample.GPU, corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+"nic"))
		limits := corev1.ResourceList{name: *resource.NewQuantity(r.Int63n(3), resource.DecimalSI)}
		return corev1.Container{Name: fmt.Sprint("c", r.Int31()), Image: "app", Resources: corev1.ResourceRequirements{Limits: limits}}
	}
	return s.Objects(), func(name string) *corev1.Pod {
		var claims []string
		for _, claim := range proptest.Some(r, 0, 2, slices.Concat(s.Pending, s.Allocated)...) {
			claims = append(claims, claim.Name)
		}
		pod := devicetest.Pod(name, claims...)
		if len(claims) == 0 || proptest.Chance(r, 0.2) {
			pod.Spec.Containers, pod.Spec.InitContainers = proptest.List(r, 1, 2, container), proptest.List(r, 0, 3, container)
			for i := range pod.Spec.InitContainers {
				pod.Spec.InitContainers[i].RestartPolicy = proptest.Pick(r, nil, nil, devicetest.Ptr(corev1.ContainerRestartPolicyAlways))
			}
		}
		return pod
	}
}

// apiServer returns what turns a drawn object into a stored one.
func apiServer(t *testing.T) func(runtime.Object) runtime.Object {
	t.Helper()
	overhead := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("120Mi")}
	policies := []runtime.Object{&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: sample.Sandbox}, Handler: sample.Sandbox, Overhead: &nodev1.Overhead{PodFixed: overhead}}}
	for _, class := range sample.PriorityClasses() {
		policies = append(policies, &class)
	}
	chain, err := admission.New(admission.Config{Release: release.Newest()}, policies...)
	require.NoError(t, err)
	return func(object runtime.Object) runtime.Object {
		if pod, ok := object.(*corev1.Pod); ok {
			stored, err := chain.Pod(pod)
			if err != nil {
				panic(fmt.Sprintf("pod %s was drawn to be valid: %v", pod.Name, err))
			}
			stored.UID, stored.DeletionTimestamp, stored.Status = types.UID(stored.Namespace+"/"+stored.Name), pod.DeletionTimestamp, pod.Status
			object = stored
		}
		legacyscheme.Scheme.Default(object)
		return object
	}
}

// TestTheSchedulerAgrees compares feasible nodes, messages, scores and victims. KUBEMATCH_PODS sets
// the number of pods. A scene that fails can be run alone, by its name.
func TestTheSchedulerAgrees(t *testing.T) {
	store, seed := apiServer(t), proptest.Seed(t)
	drawers := []drawer{drawLively, drawCrowded, drawLively, drawStorage, drawLively, drawCrowded, drawDevices}
	var mutex sync.Mutex
	seen := map[string]int{}
	t.Run("scene", func(t *testing.T) {
		for i := range podCount(t) / podsPerScene {
			t.Run(strconv.Itoa(i), func(t *testing.T) {
				t.Parallel()
				objects, probe := drawers[i%len(drawers)](rand.New(rand.NewSource(seed<<32 + int64(i))))
				for _, name := range sample.Namespaces() {
					objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
				}
				for j := range objects {
					objects[j] = store(objects[j])
				}
				theirs, ours := newSchedulers(t, objects)
				for j := range podsPerScene {
					pod := store(probe(fmt.Sprint("probe-", j))).(*corev1.Pod)
					outcome := compare(reporting{t, pod, objects}, theirs, ours, pod)
					mutex.Lock()
					seen[outcome]++
					mutex.Unlock()
				}
			})
		}
	})
	t.Log(seen)
	assert.NotEmpty(t, seen)
}

// reporting logs the input of a comparison that fails.
type reporting struct {
	*testing.T
	pod     *corev1.Pod
	objects []runtime.Object
}

func (r reporting) FailNow() {
	text, err := json.Marshal(map[string]any{"pod": r.pod, "objects": r.objects})
	require.NoError(r.T, err)
	r.Fatalf("the input: %s", text)
}
