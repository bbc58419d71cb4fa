package main

import (
	"strings"

	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// warnOf records warnings that name their object.
func (w *world) warnOf(warnings []reason.Reason) {
	for _, r := range warnings {
		w.warnings = append(w.warnings, manifest.Warning{Where: strings.Replace(r.Object, "/", " ", 1), Message: withField(r)})
	}
}

func withField(r reason.Reason) string {
	if r.Field == "" {
		return r.String()
	}
	return r.Field + ": " + r.String()
}

func (w *world) lintSelectors() map[*subject][]reason.Reason {
	var subjects []*subject
	var workloads []selector.Workload
	for _, s := range w.subjects {
		if s.Selector == nil {
			continue
		}
		compiled, err := selector.FromLabelSelector(s.Selector)
		if err != nil {
			w.warn(s.ref(), "spec.selector is invalid: %v", err)
			continue
		}
		subjects = append(subjects, s)
		workloads = append(workloads, selector.Workload{Kind: s.Kind, Namespace: s.GetNamespace(), Name: s.GetName(), Selector: compiled, Template: s.written.Labels})
	}
	warnings := map[*subject][]reason.Reason{}
	for i, reasons := range selector.Lint(workloads) {
		warnings[subjects[i]] = reasons
	}
	return warnings
}
