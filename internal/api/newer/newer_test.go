package newer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestFieldReadsEveryFormOfAnObject(t *testing.T) {
	type status struct{ FutureList []string }
	typed := &struct{ Status *status }{&status{[]string{"a"}}}
	loose := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"futureList": []any{"a"}}}}
	for _, object := range []any{typed, loose} {
		list, err := Field[[]string](object, "status", "futureList")
		require.NoError(t, err)
		require.Equal(t, []string{"a"}, list)
		list[0] = "changed"

		_, err = Field[int](object, "status", "futureList")
		require.ErrorContains(t, err, "status.futureList")
	}
	assert.Equal(t, []string{"a"}, typed.Status.FutureList)

	older := &corev1.Node{Status: corev1.NodeStatus{Phase: corev1.NodeRunning}}
	for _, object := range []any{nil, older, (*corev1.Node)(nil), &unstructured.Unstructured{}, (*unstructured.Unstructured)(nil)} {
		list, err := Field[[]string](object, "status", "futureList")
		require.NoError(t, err)
		assert.Nil(t, list)
	}
}
