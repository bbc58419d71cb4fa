package plugins

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit/internal/plugins/helper"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

const systemDefaulting, listDefaulting = "System", "List"

type spreadArgs struct {
	object.Document
	DefaultingType     string                            `json:"defaultingType"`
	DefaultConstraints []corev1.TopologySpreadConstraint `json:"defaultConstraints"`
}

func (*podTopologySpread) ReadArgs(text []byte, path *field.Path) (any, error) {
	return helper.ReadArgs(text, path, func(args spreadArgs, path *field.Path) (errs field.ErrorList) {
		switch at, kind := path.Child("defaultingType"), cmp.Or(args.DefaultingType, systemDefaulting); {
		case kind != systemDefaulting && kind != listDefaulting:
			errs = append(errs, field.NotSupported(at, kind, []string{systemDefaulting, listDefaulting}))
		case kind == systemDefaulting && len(args.DefaultConstraints) > 0:
			errs = append(errs, field.Invalid(at, kind, "must be List when there are defaultConstraints"))
		}
		actions, seen := []corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule, corev1.ScheduleAnyway}, map[string]bool{}
		for i, c := range args.DefaultConstraints {
			at, identity := path.Child("defaultConstraints").Index(i), c.TopologyKey+", "+string(c.WhenUnsatisfiable)
			errs = append(errs, metav1validation.ValidateLabelName(c.TopologyKey, at.Child("topologyKey"))...)
			if c.MaxSkew < 1 {
				errs = append(errs, field.Invalid(at.Child("maxSkew"), c.MaxSkew, "must be greater than zero"))
			}
			if !slices.Contains(actions, c.WhenUnsatisfiable) {
				errs = append(errs, field.NotSupported(at.Child("whenUnsatisfiable"), c.WhenUnsatisfiable, actions))
			}
			if c.LabelSelector != nil {
				errs = append(errs, field.Forbidden(at.Child("labelSelector"), "the selector comes from each pod's Services and controller"))
			}
			if seen[identity] {
				errs = append(errs, field.Duplicate(at, identity))
			}
			seen[identity] = true
		}
		return errs
	})
}

func usesSystemDefaults(c *framework.Cycle) bool {
	return len(c.Pod.Spec.TopologySpreadConstraints) == 0 && framework.Args[spreadArgs](c.Profile).DefaultingType != listDefaulting
}

// constraints returns the pod's own, or else the defaults, if any of those is of the kind asked for.
func (x *defaultSelectors) constraints(c *framework.Cycle, required bool) []affinity.Spread {
	var defaults []affinity.Spread
	switch {
	case len(c.Pod.Spec.TopologySpreadConstraints) > 0:
		return c.PodRules().Spread()
	case !usesSystemDefaults(c):
		spec := corev1.PodSpec{TopologySpreadConstraints: framework.Args[spreadArgs](c.Profile).DefaultConstraints}
		defaults = affinity.CompilePod(&corev1.Pod{Spec: spec}).Spread()
	case !required:
		defaults = []affinity.Spread{
			{TopologyKey: corev1.LabelHostname, MaxSkew: 3, MinDomains: 1, HonorsAffinity: true},
			{Index: 1, TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, MinDomains: 1, HonorsAffinity: true},
		}
	}
	if !slices.ContainsFunc(defaults, func(s affinity.Spread) bool { return s.Required == required }) {
		return nil
	}
	peers, sure := x.selectorFor(c)
	if required && !sure {
		c.Doubt(reason.Reason{Code: reason.NotChecked, Subject: "the Services and the controller of the pod, by which its profile spreads it"})
	}
	if len(constraint.Of(peers).Clauses()) == 0 {
		return nil
	}
	for i := range defaults {
		defaults[i].Selector = peers
	}
	return defaults
}

// defaultSelectors has the selectors of Services and controllers, which say what a pod's peers are.
type defaultSelectors struct {
	services    cow.Map[types.NamespacedName, *postings.Entry[selector.Selector]]
	byPods      postings.Reverse[selector.Selector]
	controllers cow.Map[controllerKey, selector.Selector]
}

type controllerKey struct {
	kind schema.GroupKind
	name types.NamespacedName
}

func (x *defaultSelectors) fork() defaultSelectors {
	return defaultSelectors{x.services.Fork(), x.byPods.Fork(), x.controllers.Fork()}
}

func (*defaultSelectors) Kinds() []schema.GroupKind {
	return []schema.GroupKind{kinds.Service, kinds.ReplicationController, kinds.ReplicaSet, kinds.StatefulSet}
}

func (x *defaultSelectors) Set(kind schema.GroupKind, given runtime.Object) error {
	switch kind {
	case kinds.Service:
		return object.With(given, x.setService)
	case kinds.ReplicationController:
		return object.With(given, func(o *corev1.ReplicationController) {
			x.setController(kind, &o.ObjectMeta, &metav1.LabelSelector{MatchLabels: o.Spec.Selector})
		})
	case kinds.ReplicaSet:
		return object.With(given, func(o *appsv1.ReplicaSet) { x.setController(kind, &o.ObjectMeta, o.Spec.Selector) })
	}
	return object.With(given, func(o *appsv1.StatefulSet) { x.setController(kind, &o.ObjectMeta, o.Spec.Selector) })
}

func (x *defaultSelectors) setService(s *corev1.Service) {
	x.Delete(kinds.Service, s.Namespace, s.Name)
	if len(s.Spec.Selector) > 0 {
		key, pods := object.Name(s.Namespace, s.Name), selector.FromMap(s.Spec.Selector)
		x.services.Set(key, x.byPods.Add(pods, key.Namespace, constraint.Of(pods)))
	}
}

func (x *defaultSelectors) setController(kind schema.GroupKind, meta *metav1.ObjectMeta, pods *metav1.LabelSelector) {
	compiled, err := selector.FromLabelSelector(pods)
	if err != nil || pods == nil {
		compiled = selector.FromMap(nil) // the scheduler passes over it
	}
	x.controllers.Set(controllerKey{kind, object.Name(meta.Namespace, meta.Name)}, compiled)
}

func (x *defaultSelectors) Delete(kind schema.GroupKind, namespace, name string) {
	key := object.Name(namespace, name)
	if kind != kinds.Service {
		x.controllers.Delete(controllerKey{kind, key})
	} else if entry := x.services.Get(key); entry != nil {
		x.byPods.Remove(entry)
		x.services.Delete(key)
	}
}

// controllerOf returns the key of a pod's controller, if that is of a kind that the scheduler reads.
func (x *defaultSelectors) controllerOf(pod *corev1.Pod) (key controllerKey, found bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return key, false
	}
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	return controllerKey{kind.GroupKind(), object.Name(pod.Namespace, owner.Name)}, kind.Version == "v1" && slices.Contains(x.Kinds()[1:], kind.GroupKind())
}

func (x *defaultSelectors) appendController(key []byte, pod *corev1.Pod) []byte {
	controller, _ := x.controllerOf(pod)
	if x.controllers.Ref(controller) == nil {
		return append(key, 0)
	}
	return framework.AppendText(key, controller.kind.Kind, controller.name.Name)
}

// selectorFor returns what the pod's Services and its controller all select, and whether those are
// all known.
func (x *defaultSelectors) selectorFor(c *framework.Cycle) (peers selector.Selector, sure bool) {
	peers, sure = selector.Everything(), c.Complete(kinds.Service)
	for _, selected := range x.byPods.AppendMatches(nil, c.Namespace, c.Pod.Labels) {
		peers = peers.And(selected)
	}
	key, controlled := x.controllerOf(c.Pod)
	if !controlled {
		return peers, sure
	}
	if own := x.controllers.Ref(key); own != nil {
		return peers.And(*own), sure
	}
	return peers, sure && c.Complete(key.kind)
}
