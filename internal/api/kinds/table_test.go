package kinds

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestTheTableHasScopesAndVersions(t *testing.T) {
	for k, want := range map[schema.GroupKind]Info{
		Pod:                     {[]string{"v1"}, true, true},
		Node:                    {[]string{"v1"}, false, true},
		HorizontalPodAutoscaler: {[]string{"v2", "v1"}, true, true},
		CSIStorageCapacity:      {[]string{"v1"}, true, true},
		NodeOverlay:             {[]string{"v1alpha1"}, false, false},
		Rollout:                 {[]string{"v1alpha1"}, true, false},
	} {
		got, known := Lookup(k)
		assert.True(t, known, k)
		assert.Equal(t, want, got, k)
		assert.Equal(t, k.WithVersion(want.Versions[0]), Preferred(k))
	}
	_, known := Lookup(schema.GroupKind{Group: "longhorn.io", Kind: "Node"})
	assert.False(t, known)
	assert.Len(t, slices.Collect(All()), len(table), "no kind is listed twice")
}

func TestResourcesFollowEnglish(t *testing.T) {
	for name, want := range map[string]string{
		"Pod": "pods", "Endpoints": "endpoints", "NetworkPolicy": "networkpolicies", "Gateway": "gateways",
		"Ingress": "ingresses", "Sandbox": "sandboxes", "Elasticsearch": "elasticsearches", "Mesh": "meshes",
	} {
		assert.Equal(t, want, Resource(schema.GroupKind{Kind: name}).Resource)
	}
}
