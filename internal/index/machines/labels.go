package machines

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/internal/label/constraint"
)

// Labels returns a type's labels in a new map, its name among them.
func (x *Index) Labels(t int) map[string]string {
	m := &x.machines[t]
	labels := make(map[string]string, len(m.Labels)+1)
	labels[corev1.LabelInstanceTypeStable] = m.Name
	maps.Copy(labels, m.Labels)
	return labels
}

// Label looks up one of the labels that [Index.Labels] returns.
func (x *Index) Label(t int, key string) (value string, present bool) {
	m := &x.machines[t]
	value, present = m.Labels[key]
	if !present && key == corev1.LabelInstanceTypeStable {
		return m.Name, true
	}
	return value, present
}

// NodeLabels returns, in a new map, the labels that a node gets from its type and its offering.
func (x *Index) NodeLabels(t int, o *Offering) map[string]string {
	labels := x.Labels(t)
	for _, l := range append([]offeringLabel{{ZoneLabel, zone}, {CapacityTypeLabel, capacityType}}, x.offeringLabels...) {
		if value, present := l.read(o); present {
			labels[l.key] = value
		}
	}
	return labels
}

// OfferLabel looks up one of the labels that [Index.NodeLabels] returns.
func (x *Index) OfferLabel(t int, o *Offering, key string) (value string, present bool) {
	if read := x.reader(key); read != nil {
		return read(o)
	}
	return x.Label(t, key)
}

// OfOffering reports whether a label belongs to offerings, not to types.
func (x *Index) OfOffering(key string) bool { return x.reader(key) != nil }

// reader returns what reads a label from an offering, or nil if it is no label of offerings.
func (x *Index) reader(key string) func(*Offering) (string, bool) {
	switch key {
	case ZoneLabel:
		return zone
	case CapacityTypeLabel:
		return capacityType
	}
	for _, l := range x.offeringLabels {
		if l.key == key {
			return l.read
		}
	}
	return nil
}

// Decides reports whether the choice of a type and an offering settles the label: whether it belongs
// to offerings, any type has it, or the provider describes types with it.
func (x *Index) Decides(key string) bool {
	return x.OfOffering(key) || key == corev1.LabelInstanceTypeStable || x.onTypes(key) || x.ofProvider(key)
}

func (x *Index) onTypes(key string) bool { return x.labels != nil && x.labels.Key(key) != nil }

// ofProvider reports whether a label is one that only the provider gives: for a type, or for a node class.
func (x *Index) ofProvider(key string) bool {
	return x.provider != NoProvider && ProviderOf(key) == x.provider ||
		x.provider == AWS && strings.HasPrefix(key, AWSDomain+"/") && key != TenancyLabel && key != AWSDomain+"/ec2nodeclass" && !x.OfOffering(key) ||
		x.provider == Azure && key == OSSKULabel
}

// Unknown reports whether a clause is on a label that the provider gives and the catalog lacks.
// The index takes such a label as absent, which real nodes may contradict.
func (x *Index) Unknown(c *constraint.Clause) bool {
	if c.Key == HyperVLabel && c.Has("1") && !c.Has("2") {
		return x.provider == Azure
	}
	if c.Key != ZoneIDLabel {
		return x.ofProvider(c.Key) && !x.onTypes(c.Key)
	}
	inZone := func(id string) bool {
		return slices.ContainsFunc(x.markets, func(m market) bool { return m.ZoneID == id })
	}
	if !x.OfOffering(c.Key) || !inZone("") {
		return false
	}
	// A zone without an ID cannot have that of another, so a list of known IDs leaves no doubt.
	return c.Bounded || len(c.Values) == 0 || slices.ContainsFunc(c.Values, func(id string) bool { return !inZone(id) })
}

// ZoneIDs returns the IDs of the zones in which the nodes run, by the zones' names. Nodes of several
// accounts may differ on one, which is then empty.
func ZoneIDs(nodes []*corev1.Node) map[string]string {
	ids := map[string]string{}
	for _, node := range nodes {
		if node == nil || node.Labels[ZoneLabel] == "" || node.Labels[ZoneIDLabel] == "" {
			continue
		}
		zone, id := node.Labels[ZoneLabel], node.Labels[ZoneIDLabel]
		if earlier, seen := ids[zone]; seen && earlier != id {
			id = ""
		}
		ids[zone] = id
	}
	return ids
}

// Listed returns, sorted, the values that a label has on any type or offering, sold out or not.
func (x *Index) Listed(key string) []string {
	values := sets.New[string]()
	add := func(value string, present bool) {
		if present {
			values.Insert(value)
		}
	}
	if read := x.reader(key); read != nil {
		for i := range x.markets {
			add(read(&x.markets[i].Offering))
		}
		return sets.List(values)
	}
	for t := range x.machines {
		add(x.Label(t, key))
	}
	return sets.List(values)
}
