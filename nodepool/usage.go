package nodepool

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/demand"
)

// usage is amounts of resources, in the scheduler's units. It is sorted by name and holds no zeros.
type usage []portion

type portion struct {
	name   corev1.ResourceName
	amount int64
}

// usageOf returns a pod's requests, with the one of pods that it takes.
func usageOf(pod *corev1.Pod) usage {
	d := demand.Incoming(pod)
	u := append(make(usage, 0, d.Len()+1), portion{corev1.ResourcePods, 1})
	for i := range d.Len() {
		if name, n := d.At(i); n > 0 {
			u = u.add(usage{{name, n}})
		}
	}
	return u
}

func (u usage) of(name corev1.ResourceName) int64 {
	for _, p := range u {
		if p.name == name {
			return p.amount
		}
	}
	return 0
}

// add adds another usage, in place where there is room, as append does.
func (u usage) add(other usage) usage {
	for _, p := range other {
		i := 0
		for i < len(u) && u[i].name < p.name {
			i++
		}
		if i == len(u) || u[i].name != p.name {
			u = slices.Insert(u, i, portion{name: p.name})
		}
		u[i].amount = amount.Add(u[i].amount, p.amount)
	}
	return u
}

func (u usage) list() corev1.ResourceList {
	list := make(corev1.ResourceList, len(u))
	for _, p := range u {
		list[p.name] = *amount.Quantity(p.name, p.amount)
	}
	return list
}
