package workload

import (
	"encoding/json"
	"hash/fnv"
	"reflect"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/server/defaults"
)

// A controller's hash has up to hashLength characters. One shorter than shortestHash is too rare to count on.
const hashLength, shortestHash = 10, 8

// Hash names a template, or another value that marshals. It is not the controllers' hash, which
// depends on their Go types.
func Hash[T any](value T) string {
	h := fnv.New64a()
	_ = json.NewEncoder(h).Encode(value) // API types marshal, and a hash takes any write.
	// The high bit gives the number enough digits.
	text := strconv.FormatUint(h.Sum64()|1<<63, 36)
	return text[len(text)-hashLength:]
}

// NewRevision returns the name for a revision that has the spec's template. That of a StatefulSet starts
// with its own name.
func (s *Spec) NewRevision() string {
	if s.GroupKind != kinds.StatefulSet {
		return Hash(s.Template)
	}
	room := validation.LabelValueMaxLength - len(s.Name+"-")
	if room < shortestHash {
		room = hashLength
	}
	return s.Name + "-" + Hash(s.Template)[:min(room, hashLength)]
}

// SameTemplate reports whether two templates are equal once stored, but for the label hashLabel.
func SameTemplate(a, b *corev1.PodTemplateSpec, hashLabel string) bool {
	x, y := *a, *b
	x.Labels, y.Labels = with(x.Labels, hashLabel, ""), with(y.Labels, hashLabel, "")
	// Most are equal bit for bit, which is quicker to see.
	return reflect.DeepEqual(&x, &y) || defaults.SameTemplate(&x, &y)
}

// SameImages reports whether the pod has each container of the template, with its image.
func SameImages(template *corev1.PodTemplateSpec, pod *corev1.Pod) bool {
	return hasContainers(template.Spec.Containers, pod.Spec.Containers, func(a, b *corev1.Container) bool { return a.Image == b.Image })
}

// Resembles reports whether the pod has all that the template sets. It may have more, since
// admission adds to a pod. That is the only evidence where a dump lacks the pod's own template.
func (s *Spec) Resembles(pod *corev1.Pod) bool {
	want, got := s.Template.DeepCopy(), &corev1.PodTemplateSpec{Spec: *pod.Spec.DeepCopy()}
	defaults.Template(want)
	defaults.Template(got)
	derives := func(a, b *corev1.Container) bool { return equality.Semantic.DeepDerivative(a, b) }
	if !hasContainers(want.Spec.Containers, got.Spec.Containers, derives) || !hasContainers(want.Spec.InitContainers, got.Spec.InitContainers, derives) {
		return false
	}
	for _, v := range want.Spec.Volumes {
		isTemplated := slices.ContainsFunc(s.Claims, func(c corev1.PersistentVolumeClaim) bool { return c.Name == v.Name })
		if !isTemplated && !slices.ContainsFunc(got.Spec.Volumes, func(has corev1.Volume) bool { return equality.Semantic.DeepDerivative(v, has) }) {
			return false
		}
	}
	// The controllers and admission rewrite these.
	want.Spec.Containers, want.Spec.InitContainers, want.Spec.Volumes, want.Spec.Hostname, want.Spec.Subdomain = nil, nil, nil, "", ""
	if a := want.Spec.Affinity; s.GroupKind == kinds.DaemonSet && a != nil {
		a.NodeAffinity, want.Spec.Tolerations = nil, nil
	}
	return equality.Semantic.DeepDerivative(want.Labels, pod.Labels) && equality.Semantic.DeepDerivative(want.Annotations, pod.Annotations) &&
		equality.Semantic.DeepDerivative(&want.Spec, &got.Spec)
}

func hasContainers(want, got []corev1.Container, same func(a, b *corev1.Container) bool) bool {
	byName := make(map[string]*corev1.Container, len(got))
	for i := range got {
		byName[got[i].Name] = &got[i]
	}
	for i := range want {
		if c := byName[want[i].Name]; c == nil || !same(&want[i], c) {
			return false
		}
	}
	return true
}

// PlacementOnlyIn returns the paths of the placement rules and containers that one workload's template
// has, and another's lacks.
func (s *Spec) PlacementOnlyIn(other *Spec) (paths []string) {
	more, fewer := &s.Template.Spec, &other.Template.Spec
	for _, f := range []struct {
		name  string
		lacks bool
	}{
		{"nodeSelector", len(more.NodeSelector) > len(fewer.NodeSelector)},
		{"affinity", !equality.Semantic.DeepDerivative(more.Affinity, fewer.Affinity) && equality.Semantic.DeepDerivative(fewer.Affinity, more.Affinity)},
		{"tolerations", len(more.Tolerations) > len(fewer.Tolerations)},
		{"topologySpreadConstraints", len(more.TopologySpreadConstraints) > len(fewer.TopologySpreadConstraints)},
		{"containers", len(more.Containers) > len(fewer.Containers)},
	} {
		if f.lacks {
			paths = append(paths, s.TemplateField().Child("spec", f.name).String())
		}
	}
	return paths
}
