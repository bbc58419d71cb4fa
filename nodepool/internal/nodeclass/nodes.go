package nodeclass

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/index/machines"
)

// withZoneIDs fills in the IDs that the catalog lacks and that running nodes show.
func withZoneIDs(index *machines.Index, ids map[string]string) *machines.Index {
	if len(ids) == 0 {
		return index
	}
	return index.EditOfferings(func(_, _ int, o *machines.Offering) {
		if o.ZoneID == "" {
			o.ZoneID = ids[o.Zone]
		}
	})
}

type image struct {
	ID string `json:"id"`
}

// withRealMemory replaces the estimate of a type's memory with the least that a node of that type
// reports, among those that run one of the class's current images. The reserves stay as they are.
func (v *viewer) withRealMemory(index *machines.Index, class runtime.Object) *machines.Index {
	images, err := newer.Field[[]image](class, "status", "amis")
	if err != nil || len(images) == 0 {
		return index
	}
	least, imageOf := map[int]int64{}, v.Images()
	for _, node := range v.Nodes {
		t, listed := index.Find(node.Labels[corev1.LabelInstanceTypeStable])
		id, bytes := imageOf[node.Name], memoryOf(node.Status.Capacity)
		if listed && id != "" && slices.Contains(images, image{id}) && bytes > 0 && (least[t] == 0 || bytes < least[t]) {
			least[t] = bytes
		}
	}
	return index.EditResources(func(t int, m *machines.Machine) (capacity, allocatable corev1.ResourceList) {
		if least[t] == 0 {
			return nil, nil
		}
		reserve := max(0, memoryOf(m.Capacity)-memoryOf(m.Allocatable))
		return memoryList(least[t]), memoryList(max(0, least[t]-reserve))
	})
}

func memoryOf(list corev1.ResourceList) int64 {
	return amount.Of(corev1.ResourceMemory, list[corev1.ResourceMemory])
}

func memoryList(bytes int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceMemory: *amount.Quantity(corev1.ResourceMemory, bytes)}
}
