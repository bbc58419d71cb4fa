package peers

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/kubematch/kubematch/internal/testing/race"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/selector"
)

// indexed is what an index reads of a pod.
type indexed struct {
	metav1.ObjectMeta
	key string
}

// indexedPods share no memory, like those of an informer.
func indexedPods(s *scene.Scene) []*indexed {
	pods := make([]*indexed, len(s.Pods))
	for i, pod := range s.Pods {
		meta := scene.Decoded([]*metav1.ObjectMeta{{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels}})[0]
		pods[i] = &indexed{*meta, pod.Namespace + "/" + pod.Name}
	}
	return pods
}

// newIndexer is an informer's store, with an index by namespace, and one made for the question: by namespace and app.
func newIndexer(t require.TestingT, pods []*indexed) cache.Indexer {
	indexer := cache.NewIndexer(func(o any) (string, error) { return o.(*indexed).key, nil }, cache.Indexers{
		cache.NamespaceIndex: cache.MetaNamespaceIndexFunc,
		"app": func(o any) ([]string, error) {
			pod := o.(*indexed)
			return []string{pod.Namespace + "/" + pod.Labels[scene.Name]}, nil
		},
	})
	for _, pod := range pods {
		require.NoError(t, indexer.Add(pod))
	}
	return indexer
}

// BenchmarkLabels has 100,000 pods of some 8,000 apps, in 278 namespaces.
func BenchmarkLabels(b *testing.B) {
	s := scene.New(3334)
	pods := indexedPods(s)
	b.Run("Index", func(b *testing.B) {
		indexer, index := newIndexer(b, pods), selector.NewIndex[string]()
		for _, pod := range pods {
			index.Set(pod.key, pod.Namespace, pod.Labels)
		}
		raceIndexQueries(b, s.Apps[1:], indexer, index)
		raceBroadSelector(b, pods, index)
		raceIndexUpdates(b, pods, indexer, index)
	})
	raceReverseIndex(b, s.Apps, pods)
	b.Run("Join", func(b *testing.B) { raceJoin(b, s, pods) })
}

// raceIndexQueries asks for the pods of each Deployment in turn.
func raceIndexQueries(b *testing.B, apps []scene.App, indexer cache.Indexer, index *selector.Index[string]) {
	b.Helper()
	type query struct {
		namespace, indexKey string
		peer                labels.Selector
		ours                selector.Selector
	}
	var queries []query
	for _, app := range apps {
		d := app.Deployment
		queries = append(queries, query{d.Namespace, d.Namespace + "/" + d.Name, must(metav1.LabelSelectorAsSelector(d.Spec.Selector)), must(selector.FromLabelSelector(d.Spec.Selector))})
	}
	var peerKeys, ourKeys []string
	keys := func(i int) []string {
		q := &queries[i%len(queries)]
		ourKeys = index.AppendMatches(ourKeys[:0], q.namespace, q.ours)
		return ourKeys
	}
	race.RunWith(b, "keys", 256, race.SameElements, func(i int) []string {
		q := &queries[i%len(queries)]
		peerKeys = peerKeys[:0]
		for _, o := range must(indexer.ByIndex("app", q.indexKey)) {
			if pod := o.(*indexed); q.peer.Matches(labels.Set(pod.Labels)) {
				peerKeys = append(peerKeys, pod.key)
			}
		}
		return peerKeys
	}, keys)

	// An Index holds no objects, so its user fetches each from the store.
	var peerObjects, ourObjects []any
	objects := func(i int) []any {
		ourObjects = ourObjects[:0]
		for _, key := range keys(i) {
			o, _, _ := indexer.GetByKey(key)
			ourObjects = append(ourObjects, o)
		}
		return ourObjects
	}
	sameObjects := func(t require.TestingT, peer, ours []any) { require.ElementsMatch(t, peer, ours) }
	race.RunWith(b, "objects", 32, sameObjects, func(i int) []any {
		q := &queries[i%len(queries)]
		return slices.DeleteFunc(must(indexer.ByIndex("app", q.indexKey)), func(o any) bool { return !q.peer.Matches(labels.Set(o.(*indexed).Labels)) })
	}, objects)
	race.RunWith(b, "lister", 32, sameObjects, func(i int) []any {
		q := &queries[i%len(queries)]
		peerObjects = peerObjects[:0]
		_ = cache.ListAllByNamespace(indexer, q.namespace, q.peer, func(o any) { peerObjects = append(peerObjects, o) })
		return peerObjects
	}, objects)
}

// raceBroadSelector is a favourable case: the selector looks in all namespaces, and names no app.
func raceBroadSelector(b *testing.B, pods []*indexed, index *selector.Index[string]) {
	b.Helper()
	const text = "example.com/env=canary,app.kubernetes.io/component in (api,web)"
	peer, ours := must(labels.Parse(text)), must(selector.Parse(text))
	var peerKeys, ourKeys []string
	race.RunWith(b, "all-namespaces", 1, race.SameElements, func(int) []string {
		peerKeys = peerKeys[:0]
		for _, pod := range pods {
			if peer.Matches(labels.Set(pod.Labels)) {
				peerKeys = append(peerKeys, pod.key)
			}
		}
		return peerKeys
	}, func(int) []string { ourKeys = index.AppendMatches(ourKeys[:0], "", ours); return ourKeys })
}

func raceIndexUpdates(b *testing.B, pods []*indexed, indexer cache.Indexer, index *selector.Index[string]) {
	b.Helper()
	// A prime stride visits the pods in no order that a cache could follow.
	at := func(i int) *indexed { return pods[i*7919%len(pods)] }
	set := func(pod *indexed) { index.Set(pod.key, pod.Namespace, pod.Labels) }
	race.Run(b, "Set-unchanged", 1, func(i int) error { return indexer.Update(at(i)) }, func(i int) error { set(at(i)); return nil })
	race.Run(b, "Delete+Set", 1,
		func(i int) error { return cmp.Or(indexer.Delete(at(i)), indexer.Add(at(i))) },
		func(i int) error { index.Delete(at(i).key); set(at(i)); return nil })
	// Each round over these pods gives them a label, or takes it away again.
	var versions []*indexed
	for i := range 10_000 {
		marked := *at(i)
		marked.Labels = labels.Merge(marked.Labels, labels.Set{"example.com/leader": "true"})
		versions = append(versions, &marked)
	}
	for i := range 10_000 {
		versions = append(versions, at(i))
	}
	race.Run(b, "Set-relabelled", 1,
		func(i int) error { return indexer.Update(versions[i%len(versions)]) },
		func(i int) error { set(versions[i%len(versions)]); return nil })
	require.Len(b, indexer.ListKeys(), index.Len())
}

// policy is a compiled selector, with the number of its app.
type policy struct {
	app  int
	pods labels.Selector
}

// policies are by namespace, of which each has about 30.
type policies map[string][]policy

func policiesOf(apps []scene.App) policies {
	all := policies{}
	for i, app := range apps {
		all[app.Service.Namespace] = append(all[app.Service.Namespace], policy{i, labels.SelectorFromValidatedSet(app.Service.Spec.Selector)})
	}
	return all
}

func (all policies) appendMatches(apps []int, pod *indexed) []int {
	for _, p := range all[pod.Namespace] {
		if p.pods.Matches(labels.Set(pod.Labels)) {
			apps = append(apps, p.app)
		}
	}
	return apps
}

// raceReverseIndex asks which Services select each pod.
func raceReverseIndex(b *testing.B, apps []scene.App, pods []*indexed) {
	b.Helper()
	peer, index := policiesOf(apps), selector.NewReverseIndex[int]()
	for i, app := range apps {
		index.Set(i, app.Service.Namespace, selector.FromMap(app.Service.Spec.Selector))
	}
	var peerApps, ourApps []int
	race.RunWith(b, "ReverseIndex", 512, race.SameElements,
		func(i int) []int { peerApps = peer.appendMatches(peerApps[:0], pods[i%len(pods)]); return peerApps },
		func(i int) []int {
			pod := pods[i%len(pods)]
			ourApps = index.AppendMatches(ourApps[:0], pod.Namespace, pod.Labels)
			return ourApps
		})
}

// raceJoin gives each app a policy for its own namespace. The peer scans that namespace. It remembers the
// policies of each pod, but not the pods of each policy, as a Join does.
func raceJoin(b *testing.B, s *scene.Scene, pods []*indexed) {
	b.Helper()
	peer, members, matched, join := policiesOf(s.Apps), map[string][]int{}, map[int][]int{}, selector.NewJoin[int, int]()
	for _, namespace := range s.Namespaces {
		join.SetNamespace(namespace.Name, namespace.Labels)
	}
	setPolicy := func(i int) selector.Changes[int, int] {
		service := s.Apps[i].Service
		return join.SetSelector(i, selector.InNamespace(service.Namespace), selector.FromMap(service.Spec.Selector))
	}
	for i := range s.Apps {
		setPolicy(i)
	}
	for i, pod := range pods {
		members[pod.Namespace], matched[i] = append(members[pod.Namespace], i), peer.appendMatches(nil, pod)
		join.SetObject(i, pod.Namespace, pod.Labels)
	}

	again := indexedPods(s)
	race.Run(b, "pod-unchanged", 512,
		func(i int) bool { return maps.Equal(pods[i%len(pods)].Labels, again[i%len(pods)].Labels) },
		func(i int) bool {
			i %= len(pods)
			changes := join.SetObject(i, again[i].Namespace, again[i].Labels)
			return len(changes.Added)+len(changes.Removed) == 0
		})
	var added []int
	race.RunWith(b, "pod-replaced", 512, race.SameElements,
		func(i int) []int {
			i %= len(pods)
			delete(matched, i)
			matched[i] = peer.appendMatches(nil, pods[i])
			return matched[i]
		},
		func(i int) []int {
			i, added = i%len(pods), added[:0]
			join.DeleteObject(i)
			for _, pair := range join.SetObject(i, pods[i].Namespace, pods[i].Labels).Added {
				added = append(added, pair.Selector)
			}
			return added
		})
	race.RunWith(b, "policy-replaced", 128, race.SameElements,
		func(i int) (found []int) {
			service := s.Apps[i%len(s.Apps)].Service
			selects := labels.SelectorFromValidatedSet(service.Spec.Selector)
			for _, member := range members[service.Namespace] {
				if selects.Matches(labels.Set(pods[member].Labels)) {
					found = append(found, member)
				}
			}
			return found
		},
		func(i int) []int {
			i, added = i%len(s.Apps), added[:0]
			join.DeleteSelector(i)
			for _, pair := range setPolicy(i).Added {
				added = append(added, pair.Object)
			}
			return added
		})
}
