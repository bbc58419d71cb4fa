// Package scene makes the clusters that benchmarks run on. Their objects are as large as real ones, and
// are the same on each run.
package scene

import (
	"fmt"
	"math/rand"
	"slices"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
)

// DaemonNamespace holds the DaemonSets, and nothing else.
const DaemonNamespace = "platform"

const podsPerNode = 30

// Scene is a healthy cluster. To save memory, replicas share all but their names and labels: see [Decoded].
type Scene struct {
	Namespaces []*corev1.Namespace
	Nodes      []*corev1.Node
	Pods       []*corev1.Pod // in random order
	Apps       []App
	Daemons    []*appsv1.DaemonSet
	free       []room // by node
}

type room struct{ millicores, bytes, pods int64 }

// New returns a cluster with 30 pods for each node, three of them daemons, and a namespace for every twelve
// nodes. The first app has a replica for every second node, and the others have 2 to 60.
func New(nodes int) *Scene {
	r, s := rand.New(rand.NewSource(7)), &Scene{}
	for i := range max(2, nodes/12) {
		s.addNamespace(fmt.Sprint("squad-", i))
	}
	for i := range nodes {
		node := newNode(r, i)
		offered := node.Status.Allocatable
		s.Nodes = append(s.Nodes, node)
		s.free = append(s.free, room{offered.Cpu().MilliValue(), offered.Memory().Value(), offered.Pods().Value()})
	}
	for i, name := range daemons {
		s.addDaemon(name, int32(9100+i))
	}
	for replicas := nodes / 2; len(s.Pods) < podsPerNode*nodes; replicas = proptest.Pick(r, 2, 2, 2, 3, 3, 3, 6, 6, 12, 24, 60) {
		s.addApp(r, newApp(r, len(s.Apps), proptest.Pick(r, s.Namespaces...).Name), min(replicas, podsPerNode*nodes-len(s.Pods)))
	}
	s.addNamespace(DaemonNamespace)
	r.Shuffle(len(s.Pods), func(i, j int) { s.Pods[i], s.Pods[j] = s.Pods[j], s.Pods[i] })
	return s
}

func (s *Scene) addNamespace(name string) {
	s.Namespaces = append(s.Namespaces, &corev1.Namespace{ObjectMeta: meta("", name, map[string]string{corev1.LabelMetadataName: name})})
}

func (s *Scene) addDaemon(name string, port int32) {
	set, pod := newDaemon(name, port)
	status := runningStatus(&pod.Spec)
	for i, node := range s.Nodes {
		term := corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{pooltest.Expression(metav1.ObjectNameField + " In " + node.Name)}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}}
		s.run(pod, status, i)
	}
	s.Daemons = append(s.Daemons, set)
}

// addApp puts each replica on another node, at random. In a small cluster it may place fewer than wanted.
func (s *Scene) addApp(r *rand.Rand, app App, replicas int) {
	status, used := runningStatus(&app.pod.Spec), map[int]bool{}
	for tries := 0; len(used) < replicas && tries < 30*replicas; tries++ {
		at := r.Intn(len(s.Nodes))
		node := s.Nodes[at]
		keepsSpread := app.Placement != ZoneSpread || node.Labels[corev1.LabelTopologyZone] == Zones[len(used)%3]
		if !used[at] && keepsSpread && node.Spec.Taints == nil && s.run(app.pod, status, at) {
			used[at] = true
		}
	}
	app.scale(int32(len(used)))
	s.Apps = append(s.Apps, app)
}

// run starts a replica on a node, if there is room.
func (s *Scene) run(of *corev1.Pod, status corev1.PodStatus, node int) bool {
	need, free := limits.PodRequests(of), s.free[node]
	left := room{free.millicores - need.Cpu().MilliValue(), free.bytes - need.Memory().Value(), free.pods - 1}
	if min(left.millicores, left.bytes, left.pods) < 0 {
		return false
	}
	pod := replica(of, fmt.Sprintf("%06d", len(s.Pods)))
	pod.Spec.NodeName, pod.Status = s.Nodes[node].Name, status
	pod.Status.StartTime = startTime(len(s.Pods))
	s.Pods, s.free[node] = append(s.Pods, pod), left
	return true
}

// Pending returns a new replica of each of up to 64 apps with one of the placements. It leaves out the first app.
func (s *Scene) Pending(placements ...Placement) (pods []*corev1.Pod) {
	for _, app := range s.Apps[1:] {
		if slices.Contains(placements, app.Placement) && len(pods) < 64 {
			pods = append(pods, app.Replica(0))
		}
	}
	return pods
}

// Urgent returns a pod of high priority that needs over a core more than any untainted node has free.
func (s *Scene) Urgent() *corev1.Pod {
	var most int64
	for i, node := range s.Nodes {
		if node.Spec.Taints == nil {
			most = max(most, s.free[i].millicores)
		}
	}
	pod := Pod(s.Namespaces[0].Name, "urgent", fmt.Sprintf("cpu=%dm memory=1Gi", most+1000))
	pod.UID, *pod.Spec.Priority = "urgent", 1000
	return pod
}

// Watched returns the objects that the scheduler watches.
func (s *Scene) Watched() []runtime.Object {
	all := append(proptest.Objects(s.Namespaces), proptest.Objects(s.Nodes)...)
	for _, app := range s.Apps {
		all = append(all, app.ReplicaSet, app.Service, app.Budget)
	}
	return append(all, proptest.Objects(s.Pods)...)
}

// Objects returns all.
func (s *Scene) Objects() []runtime.Object {
	all := s.Watched()
	for _, app := range s.Apps {
		all = append(all, app.Deployment)
	}
	return append(all, proptest.Objects(s.Daemons)...)
}

// Cluster returns one with the watched objects.
func (s *Scene) Cluster(t require.TestingT) *fit.Cluster {
	return pooltest.Cluster(t, fit.Config{Complete: fit.Kinds()}, s.Watched()...)
}
