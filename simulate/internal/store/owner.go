package store

import (
	"cmp"
	"encoding/json"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// owners finds the workload that a pod counts towards, through its ReplicaSet or its Job. It goes by
// names, not UIDs, so that a manifest can stand in for an object that the dump lacks.
type owners struct {
	table workload.Table
	// given holds the workloads of the input, dumped or written, that may own a ReplicaSet or a Job,
	// and the ReplicaSets that are only written.
	given        map[object.Key]bool
	hasPodGroups bool
	// above holds the owner of each ReplicaSet and Job that has one.
	above map[object.Key]revisionID
	// templates holds those of ReplicaSets and ControllerRevisions.
	templates map[revisionID]*corev1.PodTemplateSpec
	// below sums the replicas of each owner's ReplicaSets or Jobs, and failing holds those that record a refusal.
	below   map[workload.ID]int
	failing map[workload.ID][]*workload.Spec
	// For each revision of which a pod has been seen: its place in its workload's, and the last such pod.
	positions map[revisionID]int
	newest    map[revisionID]reduced
}

type revisionID struct {
	workload.ID
	revision string
}

func newOwners(table workload.Table) owners {
	return owners{
		table: table, given: map[object.Key]bool{}, above: map[object.Key]revisionID{}, templates: map[revisionID]*corev1.PodTemplateSpec{},
		below: map[workload.ID]int{}, failing: map[workload.ID][]*workload.Spec{}, positions: map[revisionID]int{}, newest: map[revisionID]reduced{},
	}
}

// noteGiven is told of each object of the input.
func (o *owners) noteGiven(key object.Key, dumped bool) {
	if key.GroupKind == kinds.CronJob || o.table.Has(key.GroupKind) || key.GroupKind == kinds.ReplicaSet && !dumped {
		key.Namespace = object.Namespace(key.Namespace)
		o.given[key] = true
	}
	o.hasPodGroups = o.hasPodGroups || key.Kind == kinds.PodGroup.Kind
}

// fold reports whether a dumped workload is only a revision of its owner, and notes it if so.
func (o *owners) fold(spec *workload.Spec) bool {
	owner, owned := workload.ControllerOf(spec.Object)
	isRevision := spec.GroupKind == kinds.ReplicaSet || spec.GroupKind == kinds.Job
	hasRevisions := owner.GroupKind == kinds.Deployment || o.given[owner] && owner.GroupKind != kinds.ReplicaSet
	if !owned || !isRevision || !hasRevisions {
		return false
	}
	id := revisionID{ID: workload.ID{Key: owner, Part: o.table.PartOf(owner.GroupKind, spec.Template.Labels)}}
	if label := workload.HashLabel(owner.GroupKind); label != "" {
		id.revision = cmp.Or(spec.Template.Labels[label], spec.Name)
		if len(spec.Template.Spec.Containers) > 0 { // That of an idle ReplicaSet was not kept.
			o.templates[id] = spec.Template
		}
	}
	if spec.ReplicaFailure() != "" {
		o.failing[id.ID] = append(o.failing[id.ID], spec)
	}
	o.above[spec.Key] = id
	o.below[id.ID] += min(max(spec.Replicas, 0), MaxReplicas+1)
	return true
}

// noteRevision reads the template of a StatefulSet's or a DaemonSet's ControllerRevision.
func (o *owners) noteRevision(given object.Object) error {
	revision, err := manifest.As[appsv1.ControllerRevision](given)
	if err != nil {
		return err
	}
	owner, _ := workload.ControllerOf(revision)
	id := revisionID{workload.ID{Key: owner}, revision.Name}
	switch owner.GroupKind {
	case kinds.StatefulSet:
	case kinds.DaemonSet:
		id.revision = revision.Labels[appsv1.ControllerRevisionHashLabelKey]
	default:
		return nil
	}
	var data struct {
		Spec struct{ Template *corev1.PodTemplateSpec }
	}
	if len(revision.Data.Raw) > 0 {
		err = json.Unmarshal(revision.Data.Raw, &data)
	}
	o.templates[id] = data.Spec.Template
	return err
}

func (o *owners) of(controller object.Key, labels map[string]string) revisionID {
	if id, ok := o.above[controller]; ok {
		return id
	}
	// A dump often lacks the ReplicaSet, whose name tells its owner's.
	for _, kind := range []schema.GroupKind{kinds.Deployment, kinds.Rollout} {
		hash := labels[workload.HashLabel(kind)]
		if name, ok := strings.CutSuffix(controller.Name, "-"+hash); ok && hash != "" && controller.GroupKind == kinds.ReplicaSet {
			return revisionID{workload.ID{Key: object.Key{GroupKind: kind, Namespace: controller.Namespace, Name: name}}, hash}
		}
	}
	return revisionID{workload.ID{Key: controller, Part: o.table.PartOf(controller.GroupKind, labels)}, labels[workload.HashLabel(controller.GroupKind)]}
}
