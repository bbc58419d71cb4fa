package conformance_test

import (
	"math/rand"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/selector"
)

// An Index, and a converted selector, can each stand in for the code around an informer's lister.
func TestIndexAgreesWithALister(t *testing.T) {
	proptest.ForAll(t, 500, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		_, pods := sample.Cluster(r)
		store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		index := selector.NewIndex[string]()
		for _, pod := range pods {
			require.NoError(t, store.Add(pod))
			index.Set(pod.Name, pod.Namespace, pod.Labels)
		}
		for _, term := range podspec.AffinityTerms(&corev1.PodSpec{Affinity: sample.PodAffinity(r, 1, 1)}) {
			theirs, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
			require.NoError(t, err)
			ours, err := selector.FromLabelSelector(term.LabelSelector)
			require.NoError(t, err)
			converted, err := ours.ToAPIMachinery()
			require.NoError(t, err)

			namespace := proptest.Pick(r, append(sample.Namespaces(), metav1.NamespaceAll)...)
			var want, listed []string
			require.NoError(t, cache.ListAllByNamespace(store, namespace, theirs, func(pod any) { want = append(want, pod.(*corev1.Pod).Name) }))
			require.NoError(t, cache.ListAllByNamespace(store, namespace, converted, func(pod any) { listed = append(listed, pod.(*corev1.Pod).Name) }))
			require.ElementsMatch(t, want, listed)
			require.ElementsMatch(t, want, index.AppendMatches(nil, namespace, ours))
		}
	})
}
