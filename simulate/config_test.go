package simulate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubematch/kubematch/simulate"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

// The constants are written out so that the API reference shows their values.
func TestDocumentedConstantsAreThoseInForce(t *testing.T) {
	assert.Equal(t, []int{store.MaxReplicas, store.MaxCreated, store.MaxClaims},
		[]int{simulate.MaxReplicas, simulate.MaxCreated, simulate.MaxClaims})
	assert.Equal(t, []dryrun.Verb{dryrun.Create, dryrun.Apply, dryrun.Update},
		[]dryrun.Verb{dryrun.Verb(simulate.Create), dryrun.Verb(simulate.Apply), dryrun.Verb(simulate.Update)})
}
