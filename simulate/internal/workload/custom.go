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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/simulate/internal/api"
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

// Rollout is the kind of Argo Rollouts, which owns ReplicaSets as a Deployment does.
var Rollout = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}

// NewTable returns the kinds that are known, with the caller's in place of those of the same kind.
func NewTable(added []CustomKind) Table {
	jobSet := schema.GroupKind{Group: "jobset.x-k8s.io", Kind: "JobSet"}
	ray := schema.GroupKind{Group: "ray.io", Kind: "RayCluster"}
	known := Table{
		{Kind: Rollout, Template: "spec.template", Replicas: []string{"spec.replicas"}},
		{
			Kind: jobSet, List: "spec.replicatedJobs", Template: "template.spec.template", Replicas: []string{"replicas", "template.spec.parallelism"},
			NameField: "name", NameLabel: "jobset.sigs.k8s.io/replicatedjob-name", Suspend: "spec.suspend",
		},
		{Kind: ray, Template: "spec.headGroupSpec.template", Name: "headgroup", NameLabel: "ray.io/group", Suspend: "spec.suspend"},
		{
			Kind: ray, List: "spec.workerGroupSpecs", Template: "template", Replicas: []string{"replicas", "numOfHosts"}, MinReplicas: "minReplicas",
			NameField: "groupName", NameLabel: "ray.io/group", Suspend: "spec.suspend",
		},
	}
	return append(slices.DeleteFunc(known, func(k CustomKind) bool { return Table(added).Has(k.Kind) }), added...)
}

// Has reports whether the table reads the kind.
func (t Table) Has(kind schema.GroupKind) bool {
	return slices.ContainsFunc(t, func(k CustomKind) bool { return k.Kind == kind })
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
func (t Table) Read(o api.Object) ([]*Workload, error) {
	if w, err := ReadBuiltin(o); w != nil || err != nil {
		return []*Workload{w}, err
	}
	var workloads []*Workload
	for _, k := range t {
		if k.Kind != api.KeyOf(o).GroupKind {
			continue
		}
		read, err := k.read(o)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", api.KeyOf(o), err)
		}
		workloads = append(workloads, read...)
	}
	return workloads, nil
}

func (k CustomKind) read(o api.Object) (workloads []*Workload, err error) {
	content, err := api.Content(o)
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
		w := &Workload{
			ID: ID{Key: api.KeyOf(o), Part: k.Name}, Object: o, Template: &corev1.PodTemplateSpec{}, TemplatePath: pointer(k.Template), Custom: true,
			Strategy: Strategy{Type: RollingUpdate, MaxSurge: intstr.FromInt32(0), MaxUnavailable: intstr.FromString("100%")},
		}
		w.Namespace = cmp.Or(w.Namespace, metav1.NamespaceDefault)
		if k.List != "" {
			name, _ := at(item, k.NameField).(string)
			w.Part, w.TemplatePath = cmp.Or(name, strconv.Itoa(i)), pointer(k.List)+"/"+strconv.Itoa(i)+w.TemplatePath
		}
		if k.Kind == Rollout {
			w.Strategy.MaxSurge, w.Strategy.MaxUnavailable = quarter, quarter
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(template, w.Template); err != nil {
			return nil, fmt.Errorf("%s: %w", w.TemplatePath, err)
		}
		if k.NameLabel != "" {
			w.Template.Labels = with(w.Template.Labels, k.NameLabel, w.Part)
		}
		if suspended, _ := at(content, k.Suspend).(bool); !suspended {
			w.Replicas = k.replicas(item)
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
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

// FindTemplate returns the path of the first thing in an object's spec that looks like a pod's.
func FindTemplate(o api.Object) (path string, found bool) {
	// The built-in kinds with templates are workloads, or run nothing, as a PodTemplate.
	if group := api.KeyOf(o).Group; !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io") {
		return "", false
	}
	content, err := api.Content(o)
	if err != nil {
		return "", false
	}
	path, found = findContainers(content["spec"])
	return "spec" + path, found
}

func findContainers(value any) (path string, found bool) {
	switch value := value.(type) {
	case map[string]any:
		if containers, ok := value["containers"].([]any); ok && len(containers) > 0 {
			return "", true
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if rest, ok := findContainers(value[key]); ok {
				return "." + key + rest, true
			}
		}
	case []any:
		for i, item := range value {
			if rest, ok := findContainers(item); ok {
				return "[" + strconv.Itoa(i) + "]" + rest, true
			}
		}
	}
	return "", false
}
