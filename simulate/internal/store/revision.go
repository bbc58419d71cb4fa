package store

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// Revision is one of the templates that a workload has had.
type Revision struct {
	// Name is what its pods have as Revision.
	Name string
	// Template is nil if the dump does not hold it. Sample, one of its pods, then stands for it.
	Template *corev1.PodTemplateSpec
	Sample   *corev1.Pod
}

// Revision returns the one of that name. The current one is always known.
func (s *Set) Revision(name string) Revision {
	if name == s.Current && !s.IsImplied() {
		return Revision{Name: name, Template: s.Template}
	}
	if i := slices.IndexFunc(s.Revisions, func(r Revision) bool { return r.Name == name }); i >= 0 {
		return s.Revisions[i]
	}
	return Revision{Name: name, Template: s.Template}
}

// dumpedRevision returns the name of the revision that has the template of a dumped workload.
func (s *Set) dumpedRevision() string {
	if workload.HashLabel(s.GroupKind) == "" {
		return ""
	}
	if name, ok := s.revisionWith(s.Workload); ok {
		return name
	}
	// Webhooks and autoscalers change pods, so the controller's word counts for more than a likeness.
	if name, ok := s.observedRevision(); ok {
		return name
	}
	if len(s.Revisions) == 1 && s.Revisions[0].Template == nil && workload.SameImages(s.Template, s.Revisions[0].Sample) {
		return s.Revisions[0].Name
	}
	return s.revisionFor(s.Workload)
}

// observedRevision reads the current revision from what the workload's controller has written.
func (s *Set) observedRevision() (name string, ok bool) {
	switch o := s.Object.(type) {
	case *appsv1.Deployment:
		if len(s.Revisions) == 1 && o.Status.Replicas > 0 && o.Status.UpdatedReplicas == o.Status.Replicas {
			name, ok = s.Revisions[0].Name, o.Status.ObservedGeneration >= o.Generation
		}
	case *appsv1.StatefulSet:
		name, ok = o.Status.UpdateRevision, o.Status.UpdateRevision != "" && o.Status.ObservedGeneration >= o.Generation
	case *appsv1.DaemonSet:
		generation := o.Annotations[appsv1.DeprecatedTemplateGeneration]
		for _, r := range s.Revisions {
			if generation != "" && r.Sample.Labels[workload.TemplateGenerationLabel] == generation {
				name, ok = r.Name, true
			}
		}
	}
	// A template that is known and differs shows that the dump was edited.
	return name, ok && !slices.ContainsFunc(s.Revisions, func(r Revision) bool { return r.Name == name && r.Template != nil })
}

func (s *Set) revisionWith(w *workload.Workload) (name string, ok bool) {
	for _, r := range slices.Backward(s.Revisions) {
		if r.Template != nil && workload.SameTemplate(r.Template, w.Template, workload.HashLabel(w.GroupKind)) {
			return r.Name, true
		}
	}
	return "", false
}

// revisionFor returns the name of the revision that has the workload's template, or a new name.
func (s *Set) revisionFor(w *workload.Workload) string {
	if name, ok := s.revisionWith(w); ok {
		return name
	}
	for _, r := range slices.Backward(s.Revisions) {
		if r.Template == nil && w.Resembles(r.Sample) {
			return r.Name
		}
	}
	return workload.Hash(w.Template)
}

// update makes a new version of the workload the current one.
func (s *Set) update(w *workload.Workload) {
	used := map[string]bool{}
	for _, p := range s.pods.All() {
		used[p.Revision] = true
	}
	var revisions []Revision
	for _, r := range s.Revisions {
		if used[r.Name] && (r.Name != s.Current || s.IsImplied()) {
			revisions = append(revisions, r)
		}
	}
	if used[s.Current] && !s.IsImplied() {
		revisions = append(revisions, s.Revision(s.Current))
	}
	s.Workload, s.Revisions, s.Rejected = w, revisions, nil
	// The Jobs that a CronJob has started run on, and are no rollout.
	if current := s.revisionFor(w); current != s.Current && w.GroupKind != workload.CronJob {
		s.setCurrent(current)
		s.NotChecked, s.NoNewNode = nil, nil
	}
}
