package nodepool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

const (
	apiVersion = provision.Group + "/v1"
	kind       = "NodePool"
)

// PoolLabel holds, on each node, the name of the pool that launched it.
const PoolLabel = "karpenter.sh/nodepool"

// NodePool is a karpenter.sh/v1 NodePool. It decodes from, and encodes to, that object's JSON.
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec says which nodes a pool may launch, and how many.
type Spec struct {
	Template Template `json:"template"`
	// Disruption, when nil, stands for Karpenter's defaults.
	Disruption *Disruption `json:"disruption,omitempty"`
	Limits     Limits      `json:"limits,omitempty"`
	// Weight is from 1 to 100. Pools of a higher weight are tried first, and nil counts as 0.
	Weight *int32 `json:"weight,omitempty"`
	// Replicas makes the pool static: it keeps that many nodes and launches none for a pod.
	Replicas *int64 `json:"replicas,omitempty"`
}

// Template describes every node of a pool.
type Template struct {
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	Spec     TemplateSpec     `json:"spec"`
}

// TemplateMetadata is copied to every node.
type TemplateMetadata struct {
	Labels      map[string]string `json:"labels,omitzero"`
	Annotations map[string]string `json:"annotations,omitzero"`
}

// TemplateSpec holds a pool's requirements and taints. Durations are text, such as 720h or Never.
type TemplateSpec struct {
	Requirements []Requirement  `json:"requirements"`
	Taints       []corev1.Taint `json:"taints,omitempty"`
	// StartupTaints leave the node once it is ready, so pods need not tolerate them.
	StartupTaints          []corev1.Taint `json:"startupTaints,omitempty"`
	NodeClassRef           *NodeClassRef  `json:"nodeClassRef,omitempty"`
	ExpireAfter            *string        `json:"expireAfter,omitempty"`
	TerminationGracePeriod *string        `json:"terminationGracePeriod,omitempty"`
}

// The operators that a [Requirement] may use beside those of a node selector.
const (
	OpGte corev1.NodeSelectorOperator = "Gte"
	OpLte corev1.NodeSelectorOperator = "Lte"
)

// Requirement restricts one label of a node.
type Requirement struct {
	Key      string                      `json:"key"`
	Operator corev1.NodeSelectorOperator `json:"operator"`
	Values   []string                    `json:"values,omitempty"`
	// MinValues is how many distinct values of the key the candidates for a node must offer.
	MinValues *int `json:"minValues,omitempty"`
}

// NodeClassRef names the cloud provider's settings for a pool.
type NodeClassRef struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

// ConsolidationPolicy says which nodes Karpenter may remove to save money.
type ConsolidationPolicy string

// The consolidation policies. An empty one stands for WhenEmptyOrUnderutilized.
const (
	WhenEmpty                ConsolidationPolicy = "WhenEmpty"
	WhenEmptyOrUnderutilized ConsolidationPolicy = "WhenEmptyOrUnderutilized"
	Balanced                 ConsolidationPolicy = "Balanced"
)

// Disruption says when a pool's nodes may be removed.
type Disruption struct {
	ConsolidationPolicy ConsolidationPolicy `json:"consolidationPolicy,omitempty"`
	// ConsolidateAfter is a duration such as 1m30s, or Never. Empty stands for 0s.
	ConsolidateAfter string `json:"consolidateAfter,omitempty"`
	// Budgets, when nil, stands for one budget of 10%.
	Budgets []Budget `json:"budgets,omitzero"`
}

// Budget bounds how many of a pool's nodes may be disrupted at once.
type Budget struct {
	// Nodes is a count or a percentage. Empty stands for 10%.
	Nodes string `json:"nodes,omitempty"`
	// Reasons holds any of Underutilized, Empty, Drifted and Unhealthy. Nil stands for all.
	Reasons []string `json:"reasons,omitzero"`
	// Schedule, in cron syntax and UTC, starts the budget for Duration. Without them it always holds.
	Schedule *string `json:"schedule,omitempty"`
	Duration *string `json:"duration,omitempty"`
}

// Status is what Karpenter reports about a pool. A pool without conditions counts as ready.
type Status struct {
	// Resources is the capacity of the pool's nodes, which counts against its limits.
	Resources                   Limits             `json:"resources,omitzero"`
	Nodes                       *int64             `json:"nodes,omitzero"`
	NodeClassObservedGeneration int64              `json:"nodeClassObservedGeneration,omitzero"`
	Conditions                  []metav1.Condition `json:"conditions,omitzero"`
}

// ResourceNodes is the name under which [Limits] count a pool's nodes.
const ResourceNodes corev1.ResourceName = "nodes"

// Limits holds amounts of capacity, summed over a pool's nodes.
type Limits corev1.ResourceList

// UnmarshalJSON accepts what the CRD does: whole numbers, and quantities in quotes.
func (l *Limits) UnmarshalJSON(text []byte) error {
	if l == nil {
		return errors.New("cannot decode into nil Limits")
	}
	var entries map[corev1.ResourceName]json.RawMessage
	if err := json.Unmarshal(text, &entries); err != nil {
		return errors.New("limits must map resource names to quantities")
	}
	*l = nil
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		if string(entry) == "null" {
			continue // the API server drops it
		}
		q, err := amount.Parse(string(bytes.Trim(entry, `"`)))
		if err != nil {
			return fmt.Errorf("limits[%+q]: %w", name, err)
		}
		if whole := q.DeepCopy(); entry[0] != '"' && !whole.RoundUp(0) {
			return fmt.Errorf(`limits[%+q]: a number must be whole; quote it, as "%s"`, name, entry)
		}
		if *l == nil {
			*l = Limits{}
		}
		(*l)[name] = q
	}
	return nil
}

// From converts anything that encodes to a NodePool's JSON: Karpenter's own type, an Unstructured
// or its map, a json.RawMessage, or a *NodePool, of which it makes a deep copy. It refuses another
// kind or API version, and does not validate.
func From(object any) (*NodePool, error) {
	text, err := json.Marshal(object)
	if err != nil {
		return nil, fmt.Errorf("encoding the %T: %w", object, err)
	}
	var head struct {
		metav1.TypeMeta
		Spec struct {
			Template   json.RawMessage
			Disruption struct{ ConsolidateAfter json.RawMessage }
		}
		// An Unstructured passed by value lacks its MarshalJSON, and shows this field.
		Object json.RawMessage
	}
	switch err := json.Unmarshal(text, &head); {
	case err != nil:
		return nil, fmt.Errorf("a %T is not a NodePool: %w", object, err)
	case head.Object != nil && head.Spec.Template == nil:
		return From(head.Object)
	case head.Kind != "" && head.Kind != kind:
		return nil, fmt.Errorf("kind: must be %s, but is %q", kind, head.Kind)
	case head.APIVersion != "" && head.APIVersion != apiVersion:
		return nil, fmt.Errorf("apiVersion: must be %s, but is %q", apiVersion, head.APIVersion)
	case head.Kind == "" && head.Spec.Template == nil:
		return nil, fmt.Errorf("a %T with neither kind nor spec.template is not a NodePool", object)
	case string(head.Spec.Disruption.ConsolidateAfter) == `""`: // once decoded, it would pass for one that is left out
		return nil, field.Invalid(field.NewPath("spec", "disruption", "consolidateAfter"), "", durationOrNever.hint)
	}
	pool := new(NodePool)
	if err := json.Unmarshal(text, pool); err != nil {
		return nil, fmt.Errorf("decoding the NodePool: %w", err)
	}
	return pool, nil
}
