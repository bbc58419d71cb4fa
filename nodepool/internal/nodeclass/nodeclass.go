// Package nodeclass gives each pool its own view of a catalog: as the pool's provider labels it, its
// node class shapes it, the running nodes correct it, and NodeOverlays adjust it.
package nodeclass

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/azure"
	"github.com/kubematch/kubematch/instancetype/ec2"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
)

// provider is what is known of one kind of node class.
type provider struct {
	labels machines.Provider
	cloud  string
	view   func(*instancetype.Catalog, runtime.Object) (*instancetype.Catalog, []reason.Reason, error)
	// choices are labels that any pod may ask for, and the provider then gives.
	choices map[string]constraint.Constraint
}

var providers = map[schema.GroupKind]provider{
	kinds.EC2NodeClass: {machines.AWS, "AWS", ec2.ForNodeClass, map[string]constraint.Constraint{machines.TenancyLabel: {Values: []string{"dedicated", "default"}}}},
	kinds.EKSNodeClass: {machines.AutoMode, "AWS", ec2.ForNodeClass, nil},
	kinds.AKSNodeClass: {machines.Azure, "Azure", azure.ForNodeClass, map[string]constraint.Constraint{
		"kubernetes.azure.com/mode":    {Values: []string{"system", "user"}},
		"kubernetes.azure.com/cluster": {Complement: true},
	}},
}

// Kinds returns those that [Views] reads.
func Kinds() []schema.GroupKind {
	return []schema.GroupKind{kinds.EC2NodeClass, kinds.EKSNodeClass, kinds.AKSNodeClass, kinds.NodeOverlay}
}

// Views gives each pool its view as its Index, with what that says of the pool, such as NotChecked. It says
// why Karpenter would ignore any of the overlays. The error is for a class or an overlay that cannot be read.
// A missing class of a complete kind does not exist.
func Views(pools []provision.Spec, objects *state.Objects, scheduler *framework.State) (ignored []reason.Reason, err error) {
	overlays, ignored, err := readOverlays(objects.Classes)
	if err != nil {
		return nil, err
	}
	v := viewer{objects, scheduler, overlays, machines.ZoneIDs(objects.Nodes), map[viewKey]view{}}
	for i := range pools {
		ref := *cmp.Or(pools[i].NodeClass, new(provision.NodeClassRef))
		if err := v.apply(&pools[i], ref); err != nil {
			return nil, fmt.Errorf("%s %q: %w", ref.Kind, ref.Name, err)
		}
	}
	return append(ignored, applyOverlays(pools, overlays)...), nil
}

type viewer struct {
	*state.Objects
	scheduler *framework.State
	overlays  []*overlay
	zoneIDs   map[string]string
	views     map[viewKey]view // pools of one class share theirs
}

type viewKey struct {
	catalog *machines.Index
	class   provision.NodeClassRef
}

type view struct {
	index      *machines.Index
	notChecked []reason.Reason
}

func (v *viewer) apply(p *provision.Spec, ref provision.NodeClassRef) error {
	kind := schema.GroupKind{Group: ref.Group, Kind: ref.Kind}
	class := v.find(kind, ref.Name)
	own, known := providers[kind]
	p.Choices, p.ClassGiven, p.ClassMissing = own.choices, class != nil, known && class == nil
	p.SetsMaxPods = class != nil && setsMaxPods(class)
	err := v.checkReady(p, class, kind)
	if err != nil || p.Index == provision.UnknownTypes {
		return err
	}
	key := viewKey{p.Index, ref}
	seen, done := v.views[key]
	if !done {
		seen, err = v.viewOf(p.Index, kind, class)
		if err != nil {
			return err
		}
		v.views[key] = seen
	}
	p.Index, p.NotChecked = seen.index, append(p.NotChecked, seen.notChecked...)
	if p.ClassMissing && mayUseReservation(p) {
		p.NotChecked = append(p.NotChecked, provision.NotChecked(provision.ClassField, "which reservations the pool may use, as its "+ref.Kind+" is not given"))
	}
	return nil
}

// find returns the last object of that kind and name, or nil.
func (v *viewer) find(kind schema.GroupKind, name string) runtime.Object {
	for _, object := range slices.Backward(v.Classes) {
		if named, ok := object.(interface{ GetName() string }); ok && kindOf(object) == kind && named.GetName() == name {
			return object
		}
	}
	return nil
}

func kindOf(object runtime.Object) schema.GroupKind {
	return object.GetObjectKind().GroupVersionKind().GroupKind()
}

func (v *viewer) viewOf(index *machines.Index, kind schema.GroupKind, class runtime.Object) (view, error) {
	if cloud := foreignCloud(index, kind); cloud != "" {
		subject := fmt.Sprintf("the types that the pool's %s launches, as the catalog is of %s", kind.Kind, cloud)
		return view{provision.UnknownTypes, []reason.Reason{provision.NotChecked(provision.ClassField, subject)}}, nil
	}
	p, known := providers[kind]
	index = withZoneIDs(index, v.zoneIDs)
	if !known {
		return view{index: index}, nil
	}
	if p.labels == machines.AWS {
		index = withOverlayPrices(index, v.overlays)
	}
	if class == nil && kind == kinds.EKSNodeClass && index.Provider() == machines.AWS {
		// The catalog has neither Auto Mode's labels nor its disk, which the default class gives.
		class = &unstructured.Unstructured{Object: map[string]any{"kind": kind.Kind}}
	}
	if class == nil {
		return view{index: index.For(p.labels)}, nil
	}
	catalog, notChecked, err := p.view(machines.WrapIndex[instancetype.Catalog](index), class)
	if err != nil {
		return view{}, err
	}
	return view{v.withRealMemory(machines.IndexOf(catalog), class).For(p.labels), notChecked}, nil
}

// foreignCloud returns the cloud of a catalog, if the class is sure to be another's.
func foreignCloud(index *machines.Index, class schema.GroupKind) string {
	own, known := providers[class]
	if !known && !strings.HasPrefix(class.Group, "karpenter.k8s.") { // as the providers of GCP, Alibaba and Oracle name theirs
		return ""
	}
	for _, p := range providers {
		if p.labels == index.Provider() && p.cloud != own.cloud {
			return p.cloud
		}
	}
	return ""
}

func mayUseReservation(p *provision.Spec) bool {
	for _, r := range provision.Compile(p.Expressions, "") {
		if r.Key == machines.CapacityTypeLabel && !r.Has(instancetype.Reserved) {
			return false
		}
	}
	return slices.ContainsFunc(p.Index.Offers(), func(o machines.Offer) bool { return o.ReservationID != "" })
}

func setsMaxPods(class runtime.Object) bool {
	onAWS, _ := newer.Field[json.RawMessage](class, "spec", "kubelet", "maxPods")
	onAzure, _ := newer.Field[json.RawMessage](class, "spec", "maxPods")
	return onAWS != nil || onAzure != nil
}
