package store

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Revision is one of the templates that a workload has had.
type Revision struct {
	// Name is what its pods have as Revision.
	Name string
	// Template is nil if the dump does not hold it. Sample, its newest dumped pod, then stands for it.
	Template *corev1.PodTemplateSpec
	Sample   *corev1.Pod
	// Failure is that of one of its dumped pods, if any fails, and HasReadyPod says that another is ready.
	Failure     *workload.Failure
	HasReadyPod bool
}

// Revision returns the one of that name. The current one is always known.
func (w *Workload) Revision(name string) Revision {
	r := Revision{Name: name, Template: w.Template}
	if i := slices.IndexFunc(w.Revisions, func(r Revision) bool { return r.Name == name }); i >= 0 {
		r = w.Revisions[i]
	}
	if name == w.Current && !w.IsImplied() {
		r.Template = w.Template
	}
	return r
}

// MayFail names the failures of dumped pods that a new pod of a revision may have too, though it is not sure to.
func (w *Workload) MayFail(revision string) (reasons []reason.Reason) {
	own := w.Revision(revision)
	if own.Failure != nil && !own.HasReadyPod {
		return nil
	}
	for _, r := range w.Revisions {
		if r.Failure == nil {
			continue
		}
		if r.Name == revision || r.Template != nil && own.Template != nil && !own.HasReadyPod && r.Failure.MayRecur(&r.Template.Spec, &own.Template.Spec) {
			subject := fmt.Sprintf("whether the container %s starts, which is in %s in another pod", r.Failure.Container, r.Failure.State)
			reasons = append(reasons, w.Doubt("", subject))
		}
	}
	return reasons
}

func (w *Workload) setCurrent(revision string) {
	w.Current, w.Tally = revision, Tally{}
	for _, p := range w.pods.All() {
		w.tally(p, 1)
	}
}

// dumpedRevision returns the name of the revision that has the template of a dumped workload.
func (w *Workload) dumpedRevision() string {
	if workload.HashLabel(w.GroupKind) == "" {
		return ""
	}
	if name, ok := w.revisionWith(w.Spec); ok {
		return name
	}
	// Webhooks and autoscalers change pods, so the controller's word counts for more than a likeness.
	if name, ok := w.observedRevision(); ok {
		return name
	}
	if len(w.Revisions) == 1 && w.Revisions[0].Template == nil && workload.SameImages(w.Template, w.Revisions[0].Sample) {
		return w.Revisions[0].Name
	}
	return w.revisionFor(w.Spec)
}

// observedRevision reads the current revision from what the workload's controller has written.
func (w *Workload) observedRevision() (name string, ok bool) {
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		if len(w.Revisions) == 1 && o.Status.Replicas > 0 && o.Status.UpdatedReplicas == o.Status.Replicas {
			name, ok = w.Revisions[0].Name, o.Status.ObservedGeneration >= o.Generation
		}
	case *appsv1.StatefulSet:
		name, ok = o.Status.UpdateRevision, o.Status.UpdateRevision != "" && o.Status.ObservedGeneration >= o.Generation
	case *appsv1.DaemonSet:
		generation := o.Annotations[appsv1.DeprecatedTemplateGeneration]
		for _, r := range w.Revisions {
			if generation != "" && r.Sample.Labels[workload.TemplateGenerationLabel] == generation {
				name, ok = r.Name, true
			}
		}
	}
	// A template that is known and differs shows that the dump was edited.
	return name, ok && !slices.ContainsFunc(w.Revisions, func(r Revision) bool { return r.Name == name && r.Template != nil })
}

func (w *Workload) revisionWith(spec *workload.Spec) (name string, ok bool) {
	for _, r := range slices.Backward(w.Revisions) {
		if r.Template != nil && workload.SameTemplate(r.Template, spec.Template, workload.HashLabel(spec.GroupKind)) {
			return r.Name, true
		}
	}
	return "", false
}

// revisionFor returns the name of the revision that has the spec's template, or a new name.
func (w *Workload) revisionFor(spec *workload.Spec) string {
	if name, ok := w.revisionWith(spec); ok {
		return name
	}
	for _, r := range slices.Backward(w.Revisions) {
		if r.Template == nil && spec.Resembles(r.Sample) {
			return r.Name
		}
	}
	return spec.NewRevision()
}

// update makes a new spec the current one, and returns the revisions that it forgets as they have no pods.
func (w *Workload) update(spec *workload.Spec) (dropped []string) {
	used := map[string]bool{}
	for _, p := range w.pods.All() {
		used[p.Revision] = true
	}
	all := slices.DeleteFunc(slices.Clone(w.Revisions), func(r Revision) bool { return r.Name == w.Current })
	if w.Spec != nil && w.Exists() {
		all = append(all, w.Revision(w.Current))
	}
	w.Spec, w.Revisions, w.Rejected = spec, all, nil
	current := w.revisionFor(spec)
	if current != w.Current {
		w.HasOwner, w.Reply, w.PodsNotChecked, w.NoNewNode = used[current], dryrun.Reply{}, nil, nil
		w.setCurrent(current)
	}
	w.Revisions = slices.DeleteFunc(all, func(r Revision) bool {
		if !used[r.Name] && r.Name != current {
			dropped = append(dropped, r.Name)
		}
		return !used[r.Name]
	})
	return dropped
}
