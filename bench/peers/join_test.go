package peers_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/bench/internal/objects"
	"github.com/kubematch/kubematch/selector"
)

const (
	joinedSelectors  = 10_000
	joinedNamespaces = 500
)

// policies is one set of selectors and objects, in a Join and in the lists that the peer scans. A
// third of the selectors look in all namespaces, a third in one, and a third in those of one stage.
type policies struct {
	join                   *selector.Join[int, int]
	objects                []objects.Object
	namespaceOf            []labels.Set // by object
	theirScopes, theirPods []labels.Selector
	ourScopes, ourPods     []selector.Selector
}

func newPolicies(b *testing.B) *policies {
	b.Helper()
	p := &policies{join: selector.NewJoin[int, int](), objects: objects.New(indexedObjects)}
	namespaces := make([]labels.Set, joinedNamespaces)
	for i := range namespaces {
		namespaces[i] = labels.Set{"kubernetes.io/metadata.name": fmt.Sprint("ns-", i), "stage": fmt.Sprint(i % 3)}
		p.join.SetNamespace(fmt.Sprint("ns-", i), namespaces[i])
	}
	scopes := make([]*metav1.LabelSelector, joinedSelectors)
	for i := range scopes {
		n := namespaces[i/3%joinedNamespaces]
		scopes[i] = &metav1.LabelSelector{MatchLabels: []labels.Set{nil, n, {"stage": n["stage"]}}[i%3]}
	}
	p.theirScopes, p.ourScopes = compileSelectors(b, scopes)
	p.theirPods, p.ourPods = compileSelectors(b, objects.Narrow(joinedSelectors, indexedApps))
	for i := range scopes {
		p.join.SetSelector(i, p.ourScopes[i], p.ourPods[i])
	}
	for i := range p.objects {
		p.namespaceOf = append(p.namespaceOf, namespaces[i%joinedNamespaces])
		p.objects[i].Namespace = fmt.Sprint("ns-", i%joinedNamespaces)
		p.join.SetObject(i, p.objects[i].Namespace, p.objects[i].Labels)
	}
	return p
}

// An object moves to another app, and later back. The peer scans the selectors once, for the new
// labels, and is spared working out the difference.
func BenchmarkJoinSetObject(b *testing.B) {
	p := newPolicies(b)
	var relabelled [2 * indexQueries]labels.Set
	for i := range indexQueries {
		relabelled[i], relabelled[indexQueries+i] = maps.Clone(p.objects[i].Labels), p.objects[i].Labels
		relabelled[i]["app"] = p.objects[indexQueries+i].Labels["app"]
	}
	scan := func(dst []int, i int) []int {
		for s, pods := range p.theirPods {
			if pods.Matches(relabelled[i]) && p.theirScopes[s].Matches(p.namespaceOf[i%indexQueries]) {
				dst = append(dst, s)
			}
		}
		return dst
	}
	set := func(i int) { p.join.SetObject(i%indexQueries, p.objects[i%indexQueries].Namespace, relabelled[i]) }
	compareChanges(b, scan, set, func(i int) []int { return p.join.AppendSelectors(nil, i) })
}

// A selector is replaced by another, and later put back. The peer scans the objects once.
func BenchmarkJoinSetSelector(b *testing.B) {
	p := newPolicies(b)
	next := func(i int) int { return (i + indexQueries) % (2 * indexQueries) }
	scan := func(dst []int, i int) []int {
		for o := range p.objects {
			if p.theirPods[next(i)].Matches(labels.Set(p.objects[o].Labels)) && p.theirScopes[next(i)].Matches(p.namespaceOf[o]) {
				dst = append(dst, o)
			}
		}
		return dst
	}
	set := func(i int) { p.join.SetSelector(i%indexQueries, p.ourScopes[next(i)], p.ourPods[next(i)]) }
	compareChanges(b, scan, set, func(i int) []int { return p.join.AppendObjects(nil, i) })
}

// compareChanges checks that both sides agree on the first changes, and times them.
func compareChanges(b *testing.B, scan lookup[int], set func(i int), matches func(i int) []int) {
	b.Helper()
	const checked = 32
	found := 0
	for i := range checked {
		set(i)
		require.ElementsMatch(b, scan(nil, i), matches(i))
		found += len(matches(i))
	}
	require.NotZero(b, found)
	b.Run("peer", func(b *testing.B) {
		var dst []int
		for i := 0; b.Loop(); i++ {
			dst = scan(dst[:0], i%(2*indexQueries))
		}
	})
	i := checked // goes on from run to run, so that every call is a change
	b.Run("kubematch", func(b *testing.B) {
		for ; b.Loop(); i++ {
			set(i % (2 * indexQueries))
		}
	})
}
