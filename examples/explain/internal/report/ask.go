package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/examples/explain/internal/kubectl"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/fit/dra"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

// thoroughUpTo is how many objects an input may have for its healthy workloads to get details too.
const thoroughUpTo = 1000

// Question is all that an answer depends on.
type Question struct {
	manifest.Set
	// Cluster is set if some of the objects came from a live cluster.
	Cluster *kubectl.Cluster

	Release       *release.Release // nil to take it from the cluster or the nodes
	Profiles      []fit.Profile
	Catalog       *instancetype.Catalog
	SampleCatalog bool

	// Drain and Lose hold selectors, or names with commas between.
	Drain, Lose []string
	Now         time.Time
}

// Ask returns the answer.
func Ask(ctx context.Context, q Question) (*Report, error) {
	r := &Report{Warnings: append([]manifest.Warning{}, q.Warnings...), Descriptions: q.descriptions()}
	if err := r.chooseRelease(q); err != nil {
		return nil, err
	}
	world, err := simulate.New(simulate.Config{
		Release: r.Input.Kubernetes, Complete: q.complete(), Profiles: q.Profiles, Extensions: []fit.Extension{dra.Extension()}, Catalog: q.Catalog,
	}, q.Objects...)
	if err != nil {
		return nil, err
	}
	review, err := world.Review(ctx, simulate.ReviewOptions{Now: q.Now, Thorough: len(q.Objects) <= thoroughUpTo})
	if err != nil {
		return nil, err
	}
	r.addReview(review)
	r.addInput(q)
	r.Drain, err = remove(ctx, review.After, (*simulate.World).Drain, q.Drain)
	if err != nil {
		return nil, fmt.Errorf("-drain: %w", err)
	}
	r.Lose, err = remove(ctx, review.After, (*simulate.World).Lose, q.Lose)
	if err != nil {
		return nil, fmt.Errorf("-lose: %w", err)
	}
	return r, nil
}

// complete takes a cluster-wide kind as given in full if any of it is. A Namespace that is only
// written does not count: a chart brings its own, and knows nothing of the others.
func (q Question) complete() []schema.GroupKind {
	kinds := slices.Clone(q.ClusterWide)
	if !slices.ContainsFunc(manifest.All[*corev1.Namespace](q.Set), func(n *corev1.Namespace) bool { return n.UID != "" }) {
		kinds = slices.DeleteFunc(kinds, func(k schema.GroupKind) bool { return k == schema.GroupKind{Kind: "Namespace"} })
	}
	if q.Cluster == nil {
		return kinds
	}
	kinds = slices.DeleteFunc(kinds, func(k schema.GroupKind) bool {
		_, unlisted := q.Cluster.Unlisted[k]
		return unlisted
	})
	return append(kinds, q.Cluster.Complete...)
}

func (q Question) descriptions() map[string]string {
	descriptions := map[string]string{}
	for _, namespace := range manifest.All[*corev1.Namespace](q.Set) {
		descriptions[namespace.Name] = namespace.Annotations["kubernetes.io/description"]
	}
	return descriptions
}

func (r *Report) addReview(review simulate.Review) {
	r.Bill, r.Consolidation, r.Drift, r.Input.Input = review.Bill, review.Consolidation, review.Drift, review.Input
	r.Workloads = make([]Workload, len(review.Workloads))
	for i, a := range review.Workloads {
		r.Workloads[i] = Workload{a, withSteps(a.Fixes, a.Namespace)}
	}
	for _, w := range review.Warnings {
		message := w.String()
		if w.Field != "" {
			message = w.Field + ": " + message
		}
		r.Warnings = append(r.Warnings, manifest.Warning{Where: strings.Replace(w.Object, "/", " ", 1), Message: message, Invalid: w.Code == reason.ObjectRefused})
	}
}

func (r *Report) addInput(q Question) {
	in := &r.Input
	in.SampleCatalog = q.SampleCatalog
	if q.Catalog != nil {
		in.InstanceTypes = q.Catalog.Len()
	}
	skipped := map[string]int{}
	maps.Copy(skipped, in.Skipped)
	for kind, count := range q.Skipped {
		skipped[kind] += count
	}
	in.Skipped = skipped
	if q.Cluster == nil {
		return
	}
	for kind := range q.Cluster.Unlisted {
		in.NotListed = append(in.NotListed, kind.String())
	}
	slices.Sort(in.NotListed)
}
