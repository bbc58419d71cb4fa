package simulate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/simulate"
)

func TestNoFixUndoesTheDrain(t *testing.T) {
	w := dump(t, hosts(1, "1"), "*"+deployment(1, v1), replica("a", "n0", v1, ready))
	o := drain(t, w, "n0")
	require.Len(t, o.Displaced, 1)
	assert.Equal(t, all("add one more node like n0"), summaries(o.Displaced[0].Fixes))
}

func TestARefusalGetsItsFixWithoutAnyNode(t *testing.T) {
	w := worldOf(t, simulate.Config{}, "LimitRange r spec: {limits: [{type: Container, min: {cpu: 2}}]}", deployment(1, app("app", "1")))
	fixes := about(t, review(t, w), "web").Fixes
	require.NotEmpty(t, fixes)
	assert.Equal(t, "in container app, raise the cpu request from 1 to 2", fixes[0].Summary)
}
