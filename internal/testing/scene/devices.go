package scene

import (
	"math/rand"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/internal/testing/devicetest"
)

// GPUs returns nodes of eight GPUs in one of three models. Each GPU has its own UUID, and is in use
// by the toss of a coin. There is a pending claim of each of four kinds, and a pod for each.
func GPUs(nodes int) (scene devicetest.Scene, probes []*corev1.Pod) {
	r := rand.New(rand.NewSource(6))
	scene.Classes = []*resourcev1.DeviceClass{devicetest.Class("gpu", devicetest.GPU, devicetest.Attributes+".type == 'gpu'")}
	for i := range nodes {
		node, model := newNode(r, i), [...][2]string{{"l4", "24Gi"}, {"a100", "40Gi"}, {"h100", "80Gi"}}[r.Intn(3)]
		node.Spec.Taints = nil
		slice := devicetest.Cards(node.Name, 8, model[0], model[1])
		scene.Nodes, scene.Slices = append(scene.Nodes, node), append(scene.Slices, slice)
		for _, d := range slice.Spec.Devices {
			if r.Intn(2) == 0 {
				scene.Allocated = append(scene.Allocated, devicetest.Holding(node.Name+"-"+d.Name, slice, d.Name))
			}
		}
	}
	const h100, large = devicetest.Attributes + ".model == 'h100'", devicetest.Capacity + ".memory.compareTo(quantity('40Gi')) >= 0"
	paired := devicetest.Claim("paired", devicetest.Request("gpus", "gpu", 2, large))
	paired.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: devicetest.Ptr[resourcev1.FullyQualifiedName](devicetest.PCIeRoot)}}
	scene.Pending = []*resourcev1.ResourceClaim{
		devicetest.Claim("any", devicetest.Request("gpu", "gpu", 1)),
		devicetest.Claim("four", devicetest.Request("gpus", "gpu", 4, large)),
		devicetest.Claim("either", devicetest.FirstOf("gpus", devicetest.Request("best", "gpu", 2, h100), devicetest.Request("next", "gpu", 4, large))),
		paired,
	}
	for _, claim := range scene.Pending {
		pod := Pod(claim.Namespace, claim.Name, "cpu=2 memory=8Gi")
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimName: &claim.Name}}
		probes = append(probes, pod)
	}
	return scene, probes
}
