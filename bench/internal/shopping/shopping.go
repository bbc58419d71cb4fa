// Package shopping holds the seeded work of the benchmarks that choose machines.
package shopping

import (
	"fmt"
	"math/rand"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/nodepool"
)

const aws = scene.AWS

// Query returns four requirements and two requests.
func Query() (requirements []corev1.NodeSelectorRequirement, requests corev1.ResourceList) {
	for _, text := range []string{aws + "category In c m r", aws + "generation Gt 4", "kubernetes.io/arch In amd64", pt.CapacityType + " In on-demand"} {
		requirements = append(requirements, pt.Expression(text))
	}
	return requirements, pt.Amounts("cpu=3500m memory=12Gi")
}

// Config has three pools, heaviest first, and three daemons.
func Config(catalog *instancetype.Catalog) nodepool.Config {
	gpu := pt.Pool("gpu", aws+"category In g p")
	gpu.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}}
	pools := []*nodepool.NodePool{
		gpu,
		pt.Pool("graviton", aws+"category In c m r", aws+"generation Gt 5", "kubernetes.io/arch In arm64"),
		pt.Pool("general", aws+"category In c m r", aws+"generation Gt 2", "kubernetes.io/arch In amd64", pt.CapacityType+" In on-demand"),
	}
	for i, pool := range pools {
		weight := int32(30 - 10*i)
		pool.Spec.Weight = &weight
	}
	return nodepool.Config{Catalog: catalog, Pools: pools, Daemons: []*corev1.Pod{
		pt.Pod("network", "cpu=50m memory=64Mi", pt.Tolerates("")),
		pt.Pod("logs", "cpu=100m memory=200Mi", pt.Tolerates("")),
		pt.Pod("profiler", "cpu=100m memory=128Mi", pt.Selects("kubernetes.io/arch", "amd64")),
	}}
}

// Pod is turned away by the first two pools of [Config].
func Pod() *corev1.Pod {
	return scene.Pod("shop", "web", "cpu=2 memory=6Gi", pt.Selects("kubernetes.io/arch", "amd64"), pt.Requires(aws+"generation Gt 4", pt.Zone+" In us-east-1a us-east-1b"))
}

// Workloads returns n pods of a dozen workloads, each pod an object of its own. If related, a third
// of the workloads spread over zones, and one more has one pod on a node.
func Workloads(n int, related bool) (pods []*corev1.Pod) {
	r := rand.New(rand.NewSource(1))
	for i := range 12 {
		app, cpu := fmt.Sprint("app", i), []int{100, 250, 500, 1000, 2000}[r.Intn(5)]
		rules := nodeRules(i)
		switch {
		case related && i%3 == 0:
			rules = append(rules, pt.Spreads(pt.Zone, 1))
		case related && i == 1:
			rules = append(rules, pt.Avoids(app, pt.Hostname))
		}
		pods = append(pods, pt.Replicas((n+i)/12, scene.Pod("shop", app, fmt.Sprintf("cpu=%dm memory=%dMi", cpu, cpu<<r.Intn(4)), rules...))...)
	}
	return withUIDs(pods)
}

// Distinct returns n pods of which no two have the same requests.
func Distinct(n int) (pods []*corev1.Pod) {
	r := rand.New(rand.NewSource(1))
	for i := range n {
		cpu := 50 + r.Intn(1950)
		pods = append(pods, scene.Pod("shop", fmt.Sprint("app", i), fmt.Sprintf("cpu=%dm memory=%dKi", cpu, 1024*cpu<<r.Intn(4)+i), nodeRules(i)...))
	}
	return withUIDs(pods)
}

func nodeRules(i int) []pt.Rule {
	amd64 := pt.Selects("kubernetes.io/arch", "amd64")
	return [][]pt.Rule{
		{amd64}, {amd64}, {amd64, pt.Selects(pt.Zone, "us-east-1b")}, nil,
		{amd64, pt.Requires(aws + "generation Gt 5")}, {pt.Prefers(1, pt.CapacityType+" In on-demand")},
	}[i%6]
}

func withUIDs(pods []*corev1.Pod) []*corev1.Pod {
	for _, pod := range pods {
		pod.UID = types.UID(pod.Name)
	}
	return pods
}
