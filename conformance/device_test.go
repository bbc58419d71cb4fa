package conformance_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/fit/dra"
)

func TestRecordedDevices(t *testing.T) { compareScenes(t, "devices", dra.Extension()) }

// restoreGeneration gives a ResourceSlice the spec.pool.generation that the scheduler saw. The
// recordings drop every field of that name, but name each slice POOL-DRIVER-GENERATION-INDEX.
func restoreGeneration(t *testing.T, object *unstructured.Unstructured) {
	t.Helper()
	path := []string{"spec", "pool", "generation"}
	_, recorded, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	if object.GetKind() != "ResourceSlice" || recorded {
		return
	}
	parts := strings.Split(object.GetName(), "-")
	require.Len(t, parts, 4)
	generation, err := strconv.ParseInt(parts[2], 10, 64)
	require.NoError(t, err)
	require.NoError(t, unstructured.SetNestedField(object.Object, generation, path...))
}
