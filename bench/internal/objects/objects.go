// Package objects makes the seeded labels and selectors that the selector benchmarks run on.
package objects

import (
	"fmt"
	"math/rand"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PerApp is the mean number of objects that share an app label, whatever their total.
const PerApp = 20

// Selectors that no rare value narrows down.
const (
	Broad    = "env=prod,tier in (api,web)"
	Negative = "env!=prod,tier notin (batch,cache),!canary"
)

// Object is what an index knows of a pod.
type Object struct {
	Name, Namespace string
	Labels          map[string]string
}

// New returns n objects of six labels each, in one namespace. An app's objects are scattered among
// the others, and every label is drawn independently.
func New(n int) []Object {
	r := rand.New(rand.NewSource(1))
	all := make([]Object, n)
	for i := range all {
		all[i] = Object{Name: "pod-" + strconv.Itoa(i), Namespace: "default", Labels: map[string]string{
			"app":     app(r.Intn(max(n/PerApp, 1))),
			"env":     env(r),
			"tier":    tier(r),
			"team":    "team-" + strconv.Itoa(r.Intn(50)),
			"version": "v" + strconv.Itoa(r.Intn(10)),
			"region":  "region-" + strconv.Itoa(r.Intn(6)),
		}}
	}
	return all
}

// Narrow returns n selectors. Each names one of the apps, an env, and two tiers.
func Narrow(n, apps int) []*metav1.LabelSelector {
	r := rand.New(rand.NewSource(2))
	all := make([]*metav1.LabelSelector, n)
	for i := range all {
		tiers := []string{tier(r), tier(r)}
		for tiers[0] == tiers[1] {
			tiers[1] = tier(r)
		}
		all[i] = &metav1.LabelSelector{
			MatchLabels:      map[string]string{"app": app(r.Intn(apps)), "env": env(r)},
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpIn, Values: tiers}},
		}
	}
	return all
}

func app(i int) string         { return fmt.Sprintf("app-%04d", i) }
func env(r *rand.Rand) string  { return [...]string{"prod", "staging", "dev"}[r.Intn(3)] }
func tier(r *rand.Rand) string { return [...]string{"web", "api", "cache", "batch"}[r.Intn(4)] }
