package scene

import (
	_ "embed"
	"fmt"
	"maps"
	"math/rand"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Keys of labels, the prefix of those that describe an instance type, and the resource that some nodes have.
const (
	Name     = "app.kubernetes.io/name"
	Instance = "app.kubernetes.io/instance"
	AWS      = "karpenter.k8s.aws/instance-"
	GPU      = "nvidia.com/gpu"
)

// Zones are those of the nodes.
var Zones = []string{"eu-west-1a", "eu-west-1b", "eu-west-1c"}

//go:embed objects.yaml
var objectsText []byte

var written struct {
	Node       corev1.Node
	Pod        corev1.Pod
	LimitRange corev1.LimitRange
}

func init() { utilruntime.Must(yaml.UnmarshalStrict(objectsText, &written)) }

// LimitRange returns one that admits a [Pod] of the namespace squad-0, and gives it cpu limits.
func LimitRange() *corev1.LimitRange { return written.LimitRange.DeepCopy() }

// Pod returns a pending pod of the app, with 11 labels, two containers, an init container and a sidecar.
// The requests, in the form of [pooltest.Amounts], are the first container's. The others add 120m and 160Mi.
func Pod(namespace, app, requests string, rules ...pooltest.Rule) *corev1.Pod {
	pod := written.Pod.DeepCopy()
	pod.Namespace, pod.Name, pod.Status = namespace, app, corev1.PodStatus{Phase: corev1.PodPending}
	maps.Copy(pod.Labels, map[string]string{"app": app, Name: app, Instance: app + "-prod", "example.com/team": namespace, "pod-template-hash": "6d5f7c9b8"})
	main := &pod.Spec.Containers[0]
	main.Image, main.Resources.Requests = image(app), pooltest.Amounts(requests)
	main.Resources.Limits[corev1.ResourceMemory] = main.Resources.Requests[corev1.ResourceMemory]
	for _, rule := range rules {
		rule(pod)
	}
	return pod
}

func image(name string) string { return "registry.example.com/shop/" + name + ":2.14.1" }

func meta(namespace, name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(namespace + "-" + name), Labels: labels, CreationTimestamp: written.Pod.CreationTimestamp}
}

// runningStatus is what a kubelet reports, but for the start time.
func runningStatus(spec *corev1.PodSpec) corev1.PodStatus {
	statuses := func(containers []corev1.Container) (all []corev1.ContainerStatus) {
		for _, c := range containers {
			all = append(all, corev1.ContainerStatus{
				Name: c.Name, Image: c.Image, ImageID: fmt.Sprintf("%s@sha256:%064x", c.Name, 1), ContainerID: fmt.Sprintf("containerd://%064x", 2), Ready: true,
				State:     corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: written.Pod.CreationTimestamp}},
				Resources: &c.Resources, AllocatedResources: c.Resources.Requests,
			})
		}
		return all
	}
	status := written.Pod.Status
	status.ContainerStatuses, status.InitContainerStatuses = statuses(spec.Containers), statuses(spec.InitContainers)
	return status
}

// startTime differs for each pod, since the scheduler breaks ties among victims at random.
func startTime(serial int) *metav1.Time {
	return &metav1.Time{Time: written.Pod.CreationTimestamp.Add(time.Duration(serial) * time.Second)}
}

// newNode returns the i-th node, with 30 labels and 30 images. One in five is tainted, and one in ten has GPUs.
func newNode(r *rand.Rand, i int) *corev1.Node {
	node, zone := written.Node.DeepCopy(), Zones[i%3]
	category, generation, cores := proptest.Pick(r, "c", "m", "m", "r"), proptest.Pick(r, "5", "6", "7"), proptest.Pick(r, 16, 16, 32, 48)
	family, size, gibibytes := category+generation+"i", fmt.Sprint(cores/4, "xlarge"), cores*map[string]int{"c": 2, "m": 4, "r": 8}[category]
	node.Name = fmt.Sprintf("ip-10-%d-%d-%d.eu-west-1.compute.internal", r.Intn(64), i/250, i%250)
	node.UID, node.Spec.ProviderID = types.UID(node.Name), fmt.Sprintf("aws:///%s/i-%017x", zone, i)
	maps.Copy(node.Labels, map[string]string{
		corev1.LabelHostname: node.Name, pooltest.CapacityType: proptest.Pick(r, "spot", "on-demand"),
		corev1.LabelTopologyZone: zone, corev1.LabelFailureDomainBetaZone: zone, "topology.ebs.csi.aws.com/zone": zone,
		corev1.LabelInstanceTypeStable: family + "." + size, corev1.LabelInstanceType: family + "." + size,
		AWS + "category": category, AWS + "generation": generation, AWS + "family": family, AWS + "size": size,
		AWS + "cpu": strconv.Itoa(cores), AWS + "memory": strconv.Itoa(1024 * gibibytes),
		AWS + "network-bandwidth": strconv.Itoa(390 * cores), AWS + "ebs-bandwidth": strconv.Itoa(310 * cores),
	})
	room := fmt.Sprintf("cpu=%dm memory=%dKi", 1000*cores-110, 930_000*gibibytes)
	switch {
	case i%5 == 4:
		node.Spec.Taints = []corev1.Taint{{Key: "example.com/reserved", Value: proptest.Pick(r, "batch", "search", "ingress"), Effect: corev1.TaintEffectNoSchedule}}
	case i%10 == 0:
		room += " " + GPU + "=4"
	}
	maps.Copy(node.Status.Allocatable, pooltest.Amounts(room))
	node.Status.Capacity = node.Status.Allocatable

	pulled := append([]string{"mesh-proxy", "log-tail"}, daemons...)
	for _, app := range r.Perm(400)[:25] {
		pulled = append(pulled, fmt.Sprint("svc-", app))
	}
	for _, name := range pulled {
		digest := fmt.Sprintf("registry.example.com/shop/%s@sha256:%064x", name, len(name))
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{digest, image(name)}, SizeBytes: int64(40+37*len(name)) << 20})
	}
	return node
}

// Decoded returns copies that share no memory, not even strings, like the objects of an informer.
func Decoded[T any, P interface {
	*T
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}](objects []P) []P {
	copies := make([]P, len(objects))
	for i, object := range objects {
		encoded, err := object.Marshal()
		utilruntime.Must(err)
		copies[i] = new(T)
		utilruntime.Must(copies[i].Unmarshal(encoded))
	}
	return copies
}
