package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/examples/explain/internal/kubectl"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/fit/dra"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

// thoroughUpTo is how many objects an input may have for its healthy workloads to get details too.
const thoroughUpTo = 1000

// Question is all that an answer depends on.
type Question struct {
	manifest.Set
	Sample bool
	// Cluster is set if some of the objects came from a live cluster. Unless ListOnly is set, it is asked for dry runs.
	Cluster  *kubectl.Cluster
	ListOnly bool

	Release       *release.Release // nil to take it from the cluster or the nodes
	Profiles      []fit.Profile
	Trusted       []string
	Plugins       []admission.Plugin // nil to take them from the nodes
	Catalog       *instancetype.Catalog
	SampleCatalog bool

	// Drain, Lose and Upgrade hold selectors, or names with commas between.
	Drain, Lose, Upgrade []string
	Surge                int
	// Only holds namespaces, and workloads as namespace/name.
	Only []string
	// ManifestsAreBackground says that they are applied, but are no part of the question.
	ManifestsAreBackground bool
	Now                    time.Time

	// Progress is called after each dry run, with their number so far.
	Progress func(dryRuns int)
}

// Ask returns the answer.
func Ask(ctx context.Context, q Question) (*Report, error) {
	r := &Report{Warnings: append([]manifest.Warning{}, q.Warnings...), Unasked: map[manifest.Warning]bool{}, Descriptions: q.descriptions()}
	nodes := manifest.All[*corev1.Node](q.Set)
	tooOld := r.chooseRelease(q, nodes)
	r.addInput(q, nodes)
	world, err := simulate.New(r.config(q), q.Objects...)
	if err != nil {
		return nil, err
	}
	review, err := world.Review(ctx, simulate.ReviewOptions{Now: q.Now, Thorough: len(q.Objects) <= thoroughUpTo})
	if err != nil {
		return nil, err
	}
	r.addReview(q, review)
	if err := cmp.Or(r.pick(q.Only), r.addRemovals(ctx, q, review.After)); err != nil {
		return nil, err
	}
	r.decide(q, review)
	if tooOld != nil {
		r.forgetVerdicts(*tooOld)
	}
	return r, nil
}

func (r *Report) config(q Question) simulate.Config {
	config := simulate.Config{
		Release: r.Input.Kubernetes, Complete: q.complete(), Trusted: q.Trusted, Plugins: r.Input.AdmissionPlugins,
		Profiles: q.Profiles, Extensions: []fit.Extension{dra.Extension()}, Catalog: q.Catalog,
	}
	if q.Cluster == nil {
		return config
	}
	config.Unlisted = q.Cluster.Unlisted
	if !q.ListOnly {
		config.DryRun = func(ctx context.Context, verb simulate.Verb, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			r.Input.DryRuns++
			defer q.Progress(r.Input.DryRuns)
			return q.Cluster.DryRun(ctx, string(verb), o)
		}
	}
	return config
}

// complete takes a cluster-wide kind as given in full if any of it is, and ServiceAccounts if a dump has any.
func (q Question) complete() []schema.GroupKind {
	complete := slices.Clone(q.ClusterWide)
	if slices.ContainsFunc(manifest.All[*corev1.ServiceAccount](q.Set), func(a *corev1.ServiceAccount) bool { return object.Stored(a) }) {
		complete = append(complete, kinds.ServiceAccount)
	}
	if q.Cluster == nil {
		return complete
	}
	return slices.DeleteFunc(append(complete, simulate.Kinds()...), func(k schema.GroupKind) bool {
		_, unlisted := q.Cluster.Unlisted[k]
		return unlisted
	})
}

func (q Question) descriptions() map[string]string {
	descriptions := map[string]string{}
	for _, namespace := range manifest.All[*corev1.Namespace](q.Set) {
		descriptions[namespace.Name] = namespace.Annotations["kubernetes.io/description"]
	}
	return descriptions
}

func (r *Report) addInput(q Question, nodes []*corev1.Node) {
	in := &r.Input
	in.Sample, in.SampleCatalog, in.Trusted, in.AdmissionPlugins = q.Sample, q.SampleCatalog, q.Trusted, q.Plugins
	for i := 0; i < len(nodes) && in.AdmissionPlugins == nil; i++ {
		in.Provider, in.AdmissionPlugins = admission.PluginsOf(nodes[i])
	}
	if q.Catalog != nil {
		in.InstanceTypes = q.Catalog.Len()
	}
	if q.Cluster == nil {
		return
	}
	in.Context = q.Cluster.Context
	for kind := range q.Cluster.Unlisted {
		in.NotListed = append(in.NotListed, kind.String())
	}
	slices.Sort(in.NotListed)
}

func (r *Report) addReview(q Question, review simulate.Review) {
	r.Bill, r.Losses, r.Consolidation, r.Drift, r.Input.Input = review.Bill, review.Losses, review.Consolidation, review.Drift, review.Input
	r.Refused = r.withSteps(review.Refused)
	hasManifests := review.Input.Manifests > 0 || slices.ContainsFunc(review.Workloads, func(a simulate.Assessment) bool { return a.Applied })
	r.AboutManifests = hasManifests && !q.ManifestsAreBackground
	r.Workloads = make([]Workload, len(review.Workloads))
	for i, a := range review.Workloads {
		r.Workloads[i] = Workload{a, r.steps(a.Fixes, a.Ref), r.AboutManifests && (a.Applied || a.Displaced)}
	}
	for _, w := range review.Warnings {
		warning := manifest.Warning{Where: strings.Replace(w.Object, "/", " ", 1), Message: w.String(), Invalid: w.Code == reason.ObjectRefused}
		if w.Field != "" {
			warning.Message = w.Field + ": " + warning.Message
		}
		// The text shows a manifest's refusal with its fixes.
		_, isWritten := q.Places[w.Object]
		r.Warnings, r.Unasked[warning] = append(r.Warnings, warning), !isWritten || !r.AboutManifests || warning.Invalid
	}
	r.Input.Skipped = map[string]int{}
	maps.Copy(r.Input.Skipped, q.Skipped)
	for kind, count := range review.Input.Skipped {
		r.Input.Skipped[kind] += count
	}
}

// pick makes the named workloads the question. A pod that waits stands for its workload.
func (r *Report) pick(only []string) error {
	for _, choice := range only {
		namespace, name, _ := strings.Cut(choice, "/")
		for i := range r.Workloads {
			if w := &r.Workloads[i]; w.Namespace == namespace && w.Name == name {
				name = cmp.Or(w.ShownAs(), name)
				break
			}
		}
		found := false
		for i := range r.Workloads {
			w := &r.Workloads[i]
			if w.Namespace == namespace && (name == "" || w.Name == name) && w.ShownAs() == "" {
				w.Asked, found = true, true
			}
		}
		if !found {
			return fmt.Errorf("-only %s: there is no such workload; give a namespace, or namespace/name", choice)
		}
	}
	return nil
}
