package apps

import (
	"encoding/json"
	"math/rand"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Scene is a few tight nodes with the workload web, and a new version of it.
type Scene struct {
	// Objects holds the nodes, a neighbour, and perhaps a quota and a budget.
	Objects       []runtime.Object
	Before, After runtime.Object
	Nodes         int
}

func (s Scene) String() string {
	type plain Scene
	text, _ := json.Marshal(plain(s)) // API objects marshal.
	return string(text)
}

// With returns the objects, and a version of the workload.
func (s Scene) With(web runtime.Object) []runtime.Object {
	return append(s.Objects[:len(s.Objects):len(s.Objects)], web)
}

// Draw returns a random scene.
func Draw(r *rand.Rand) Scene {
	s := Scene{Nodes: 2 + r.Intn(5)}
	replicas, cpu := int32(1+r.Intn(2*s.Nodes)), func() string { return proptest.Pick(r, "300m", "500m", "1", "1500m") }
	s.Objects = append(Nodes(s.Nodes, proptest.Pick(r, "2", "4")), Deployment(int32(r.Intn(3)), Template("neighbour", "app:1", "500m")))
	before, after := Template("web", "app:1", cpu()), Template("web", "app:2", cpu())
	if proptest.Chance(r, 0.3) {
		before, after, replicas = Apart(before), Apart(after), min(replicas, int32(s.Nodes))
	}
	if proptest.Chance(r, 0.3) {
		s.Objects = append(s.Objects, proptest.Pick(r, Quota("pods", strconv.Itoa(int(replicas)+r.Intn(4))), Quota("requests.cpu", strconv.Itoa(2+r.Intn(8)))))
	}
	if share := proptest.Pick(r, "0", "1", "1", "2", "25%", "50%", "80%"); proptest.Chance(r, 0.8) {
		s.Objects = append(s.Objects, proptest.Pick(r, Budget("web", share, ""), Budget("web", "", share)))
	}
	write := drawWorkload(r, replicas)
	s.Before, s.After = write(before), write(after)
	return s
}

func drawWorkload(r *rand.Rand, replicas int32) func(corev1.PodTemplateSpec) runtime.Object {
	bounds := proptest.Pick(r, [2]string{"1", "0"}, [2]string{"0", "1"}, [2]string{"0", "50%"}, [2]string{"50%", "0"}, [2]string{"25%", "25%"}, [2]string{"2", "1"})
	surge, unavailable, kind, other := Amount(bounds[0]), Amount(bounds[1]), r.Intn(4), proptest.Chance(r, 0.3)
	return func(t corev1.PodTemplateSpec) runtime.Object {
		switch {
		case kind == 0:
			set := StatefulSet(replicas, t)
			if set.Spec.UpdateStrategy.RollingUpdate = (&appsv1.RollingUpdateStatefulSetStrategy{MaxUnavailable: Amount("2")}); other {
				set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
			}
			return set
		case kind == 1 && (bounds[0] == "0" || bounds[1] == "0"):
			ds := DaemonSet(t)
			ds.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: surge, MaxUnavailable: unavailable}
			return ds
		}
		d := Deployment(replicas, t)
		if d.Spec.Strategy.RollingUpdate = (&appsv1.RollingUpdateDeployment{MaxSurge: surge, MaxUnavailable: unavailable}); kind == 2 && other {
			d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
		}
		return d
	}
}
