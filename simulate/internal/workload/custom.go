package workload

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/server/fields"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

// CustomKind is simulate.CustomKind, which documents it.
type CustomKind struct {
	Kind        schema.GroupKind
	List        string
	Template    string
	Replicas    []string
	MinReplicas string
	Name        string
	NameField   string
	NameLabel   string
	Suspend     string
}

// Table holds the custom kinds that can be read.
type Table []CustomKind

// NewTable returns the kinds that are known, with the caller's in place of those of the same kind.
func NewTable(added []CustomKind) Table {
	known := Table{
		{Kind: kinds.Rollout, Template: "spec.template", Replicas: []string{"spec.replicas"}},
		{
			Kind: kinds.JobSet, List: "spec.replicatedJobs", Template: "template.spec.template", Replicas: []string{"replicas", "template.spec.parallelism"},
			NameField: "name", NameLabel: "jobset.sigs.k8s.io/replicatedjob-name", Suspend: "spec.suspend",
		},
		{Kind: kinds.RayCluster, Template: "spec.headGroupSpec.template", Name: "headgroup", NameLabel: "ray.io/group", Suspend: "spec.suspend"},
		{
			Kind: kinds.RayCluster, List: "spec.workerGroupSpecs", Template: "template", Replicas: []string{"replicas", "numOfHosts"}, MinReplicas: "minReplicas",
			NameField: "groupName", NameLabel: "ray.io/group", Suspend: "spec.suspend",
		},
	}
	return append(slices.DeleteFunc(known, func(k CustomKind) bool { return Table(added).Has(k.Kind) }), added...)
}

// Has reports whether the table reads the kind.
func (t Table) Has(kind schema.GroupKind) bool {
	return slices.ContainsFunc(t, func(k CustomKind) bool { return k.Kind == kind })
}

// Reads reports whether the kind is a workload, built in or of the table.
func (t Table) Reads(kind schema.GroupKind) bool {
	return builtIn[kind] != nil || t.Has(kind)
}

// Kinds returns all that it reads, in no order.
func (t Table) Kinds() []schema.GroupKind {
	all := slices.Collect(maps.Keys(builtIn))
	for _, k := range t {
		all = append(all, k.Kind)
	}
	return all
}

// PartOf returns the part of an object of the kind to which a pod with these labels belongs.
func (t Table) PartOf(kind schema.GroupKind, labels map[string]string) string {
	for _, k := range t {
		if part := labels[k.NameLabel]; k.Kind == kind && part != "" {
			return part
		}
	}
	return ""
}

// Read returns the workloads of an object of any kind.
func (t Table) Read(o object.Object) ([]*Spec, error) {
	if s, err := ReadBuiltIn(o); s != nil || err != nil {
		return []*Spec{s}, err
	}
	var specs []*Spec
	for _, k := range t {
		if k.Kind != manifest.KeyOf(o).GroupKind {
			continue
		}
		read, err := k.read(o)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.KeyOf(o), err)
		}
		specs = append(specs, read...)
	}
	return specs, nil
}

func (k CustomKind) read(o object.Object) (specs []*Spec, err error) {
	content, err := object.Content(o)
	if err != nil {
		return nil, err
	}
	items := []any{content}
	if k.List != "" {
		items, _ = at(content, k.List).([]any)
	}
	for i, item := range items {
		template, ok := at(item, k.Template).(map[string]any)
		if !ok {
			continue
		}
		s := &Spec{
			ID: ID{Key: manifest.KeyOf(o), Part: k.Name}, Object: o, Template: &corev1.PodTemplateSpec{}, TemplatePath: pointer(k.Template), Custom: true,
			Strategy: Strategy{Type: RollingUpdate, MaxSurge: intstr.FromInt32(0), MaxUnavailable: intstr.FromString("100%")},
		}
		s.Namespace = object.Namespace(s.Namespace)
		if k.List != "" {
			name, _ := at(item, k.NameField).(string)
			s.Part, s.TemplatePath = cmp.Or(name, strconv.Itoa(i)), pointer(k.List)+"/"+strconv.Itoa(i)+s.TemplatePath
		}
		if k.Kind == kinds.Rollout {
			s.Strategy.MaxSurge, s.Strategy.MaxUnavailable = quarter, quarter
		}
		if err := fields.Decode(template, s.Template); err != nil {
			return nil, fmt.Errorf("%s: %w", s.TemplatePath, err)
		}
		if k.NameLabel != "" {
			s.Template.Labels = with(s.Template.Labels, k.NameLabel, s.Part)
		}
		if suspended, _ := at(content, k.Suspend).(bool); suspended {
			s.Deferred, s.NotChecked = true, []reason.Reason{s.Doubt(k.Suspend, "whether and when the "+s.Kind+", which is suspended, is resumed")}
		} else {
			s.Replicas = k.replicas(item)
		}
		s.PodGroup = PodGroupOf(s.Namespace, &s.Template.ObjectMeta, &unstructured.Unstructured{Object: template}, "")
		s.noteQueue()
		specs = append(specs, s)
	}
	return specs, nil
}

func (k CustomKind) replicas(item any) int {
	product := int64(1)
	for i, path := range k.Replicas {
		n, ok := at(item, path).(int64)
		if !ok {
			n = 1
		}
		if least, ok := at(item, k.MinReplicas).(int64); ok && i == 0 {
			n = max(n, least)
		}
		product = min(product*max(min(n, math.MaxInt32), -1), math.MaxInt32)
	}
	return int(max(product, -1))
}

// at returns the value at a dotted path, or nil.
func at(item any, path string) any {
	content, _ := item.(map[string]any)
	value, _, _ := unstructured.NestedFieldNoCopy(content, strings.Split(path, ".")...)
	return value
}

func pointer(path string) string { return "/" + strings.ReplaceAll(path, ".", "/") }
