package reason

import (
	"encoding/json"
	"strings"
)

// The kinds of object that an [Edit] changes.
const (
	KindPod           = "Pod"
	KindNode          = "Node"
	KindNodePool      = "NodePool"
	KindLimitRange    = "LimitRange"
	KindResourceQuota = "ResourceQuota"

	KindPersistentVolumeClaim = "PersistentVolumeClaim"
)

// Fix is a change that was tried and made a pod fit. All of its edits are needed.
type Fix struct {
	// Edits holds one entry for each object to change.
	Edits []Edit  `json:"edits"`
	Kind  FixKind `json:"kind,omitzero"`
	// Assumes is what must hold for the fix to be safe, as a clause that can follow "if".
	Assumes string `json:"assumes,omitempty"`
	// LastResort marks a fix that puts the pod on the control plane, or beside devices that it does not
	// need. Whoever knows of another fix should prefer that.
	LastResort bool    `json:"lastResort,omitempty"`
	Outcome    Outcome `json:"outcome,omitzero"`
	// NotChecked is what the trial left out, and may still keep the changed pod from running.
	NotChecked []Reason `json:"notChecked,omitempty"`
}

// String says what to change, and what that assumes.
func (f Fix) String() string {
	summaries := make([]string, len(f.Edits))
	for i, e := range f.Edits {
		summaries[i] = e.Summary
	}
	if f.Assumes != "" {
		return strings.Join(summaries, ", and ") + ", if " + f.Assumes
	}
	return strings.Join(summaries, ", and ")
}

// Outcome is where the pod lands once a fix is applied: on existing nodes, or on a new one.
type Outcome struct {
	// Nodes is the number of existing nodes that then take the pod.
	Nodes int `json:"nodes,omitempty"`
	// Pool and InstanceType name the cheapest machine that could then be bought.
	Pool         string `json:"pool,omitempty"`
	InstanceType string `json:"instanceType,omitempty"`
	// Price is that machine's hourly price, unless PriceUnknown is set.
	Price        float64 `json:"price,omitempty"`
	PriceUnknown bool    `json:"priceUnknown,omitempty"`
}

// Edit is a change to one object.
type Edit struct {
	// Kind is [KindPod] or another of those constants.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Summary says what the patch does, as an instruction.
	Summary string `json:"summary"`
	// Patch marshals to a JSON patch (RFC 6902) of the object as it was given, for client.RawPatch
	// or kubectl patch --type=json.
	Patch []Operation `json:"patch"`
}

// Operation is one step of a JSON patch.
type Operation struct {
	// Op is "add", "replace" or "remove".
	Op string `json:"op"`
	// Path is a JSON pointer (RFC 6901).
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}
