package machines

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// EditOfferings returns an index in which the i-th offering of each type t is as edit leaves it.
func (x *Index) EditOfferings(edit func(t, i int, o *Offering)) *Index {
	offerings := make([][]Offering, x.Len())
	for t := range offerings {
		offerings[t] = slices.Clone(x.offerings[t])
		for i := range offerings[t] {
			edit(t, i, &offerings[t][i])
		}
	}
	return x.WithOfferings(offerings)
}

// EditResources returns an index in which each type has the amounts that edit returns for it, in place
// of its own of those names. If edit returns none at all, that is x itself.
func (x *Index) EditResources(edit func(t int, m *Machine) (capacity, allocatable corev1.ResourceList)) *Index {
	edited, changed := slices.Clone(x.machines), false
	for t := range edited {
		m := &edited[t]
		if capacity, allocatable := edit(t, m); len(capacity)+len(allocatable) > 0 {
			m.Capacity, m.Allocatable, changed = merged(m.Capacity, capacity), merged(m.Allocatable, allocatable), true
		}
	}
	if !changed {
		return x
	}
	return New(edited).WithOfferings(x.offerings).For(x.provider)
}

func merged(list, overrides corev1.ResourceList) corev1.ResourceList {
	all := make(corev1.ResourceList, len(list)+len(overrides))
	maps.Copy(all, list)
	maps.Copy(all, overrides)
	return all
}
