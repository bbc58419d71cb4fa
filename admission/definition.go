package admission

import (
	"cmp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/internal/server/fields"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// definition is what a CustomResourceDefinition says of its kind.
type definition struct {
	name, plural string
	namespaced   bool
	// schemas says, for each version that is served, whether its objects have a schema to meet.
	schemas map[string]bool
}

func (c *Chain) setDefinition(crd *fields.Definition) {
	d := definition{crd.Name, crd.Spec.Names.Plural, crd.Spec.Scope != "Cluster", map[string]bool{}}
	for _, version := range crd.Spec.Versions {
		name, _ := version["name"].(string)
		root, _, _ := unstructured.NestedFieldNoCopy(version, "schema", "openAPIV3Schema")
		rules, _ := root.(map[string]any)
		// Two keys say that anything goes: the type, and this one.
		takesAll := rules["x-kubernetes-preserve-unknown-fields"] == true && len(rules) <= 2
		if version["served"] == true {
			d.schemas[name] = !takesAll
		}
	}
	c.definitions.Set(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, d)
}

func (c *Chain) removeDefinition(name string) {
	for kind, d := range c.definitions.All() {
		if d.name == name {
			c.definitions.Delete(kind)
			return
		}
	}
}

// resourceOf guesses the plural of a kind that neither Kubernetes nor a definition has.
func (c *Chain) resourceOf(kind schema.GroupKind) schema.GroupResource {
	if d, defined := c.definitions.Lookup(kind); defined {
		return schema.GroupResource{Group: kind.Group, Resource: d.plural}
	}
	return kinds.Resource(kind)
}

// isNamespaced takes a kind that nobody defines to be namespaced, as most are.
func (c *Chain) isNamespaced(kind schema.GroupKind) bool {
	if d, defined := c.definitions.Lookup(kind); defined {
		return d.namespaced
	}
	info, known := kinds.Lookup(kind)
	return info.Namespaced || !known
}

// unvalidatedKinds bear on where pods run, and have rules that package validate lacks.
var unvalidatedKinds = []schema.GroupKind{
	kinds.Node, kinds.CSIDriver, kinds.CSINode, kinds.CSIStorageCapacity, kinds.VolumeAttachment,
	kinds.DeviceClass, kinds.DeviceTaintRule, kinds.ResourceSlice, kinds.ControllerRevision,
}

// checkKind refuses a kind that no server has, and names one of which the chain knows too little.
func (c *Chain) checkKind(s *submission) error {
	info, known := kinds.Lookup(s.kind.GroupKind())
	d, defined := c.definitions.Lookup(s.kind.GroupKind())
	hasSchema, served := d.schemas[s.kind.Version]
	switch name := s.kind.GroupVersion().String() + " " + s.kind.Kind; {
	case info.BuiltIn && s.kind.Version == "v1" && !c.config.Release.AtLeast(fields.Served(s.kind.Kind)):
		if c.config.Release != (release.Release{}) {
			return notServed(name, schema.GroupVersionKind{})
		}
		s.doubt("kind", "whether the cluster serves "+name+", as no release was given")
	case slices.Contains(dynamicKinds, s.kind.GroupKind()) && s.typed && !strings.HasSuffix(s.kind.Kind, webhookSuffix):
		s.doubt("spec", "whether the server takes the rules of this "+s.kind.Kind)
	case s.typed && !slices.Contains(unvalidatedKinds, s.kind.GroupKind()):
	case info.BuiltIn && !slices.Contains(info.Versions, s.kind.Version):
		return notServed(name, kinds.Preferred(s.kind.GroupKind()))
	case defined && !served:
		return notServed(name, schema.GroupVersionKind{})
	case defined && !hasSchema:
	case defined, known:
		s.doubt("kind", "whether the server takes the fields of this "+s.kind.Kind)
	// The group of a custom resource always has a dot.
	case !strings.Contains(s.kind.Group, ".") && !strings.HasSuffix(s.kind.Kind, "List"):
		return notServed(name, nearestKind(s.kind.Kind))
	default:
		s.doubt("kind", "the kind "+name+", which nothing in the input defines")
	}
	return nil
}

// nearestKind returns the built-in kind of a name, or of one that it is a typo of.
func nearestKind(name string) schema.GroupVersionKind {
	var names []string
	all := slices.Collect(kinds.All())
	for _, kind := range all {
		names = append(names, kind.Kind)
	}
	meant, _ := spelling.Nearest(name, names)
	if i := slices.Index(names, cmp.Or(meant, name)); i >= 0 {
		return kinds.Preferred(all[i])
	}
	return schema.GroupVersionKind{}
}

func notServed(name string, meant schema.GroupVersionKind) error {
	why := reason.Reason{Code: reason.KindNotServed, Field: "kind", Subject: name}
	if !meant.Empty() {
		why.Found = meant.GroupVersion().String() + " " + meant.Kind
	}
	status := metav1.Status{Status: metav1.StatusFailure, Code: 404, Reason: metav1.StatusReasonNotFound, Message: why.String()}
	return limits.NewRefusal(&apierrors.StatusError{ErrStatus: status}, why)
}
