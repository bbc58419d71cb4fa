// Package live compares the library with a running etcd, kube-apiserver and kube-scheduler, on
// freshly drawn input. See docs/contributing.md.
package live

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/conformance/internal/plane"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

const defaultCases = 1000

// round is one kind of case on a shared control plane.
type round struct {
	*plane.Plane
	rand *rand.Rand
	seed int64
	// cases is how many to try.
	cases int
	// outcomes counts the cases by what the server said.
	outcomes map[string]int
}

func TestLive(t *testing.T) {
	servers, seed, total := plane.Start(t), proptest.Seed(t), defaultCases
	if text := os.Getenv("KUBEMATCH_LIVE_CASES"); text != "" {
		var err error
		total, err = strconv.Atoi(text)
		require.NoError(t, err, "KUBEMATCH_LIVE_CASES")
		require.Positive(t, total, "KUBEMATCH_LIVE_CASES")
	}
	for i, kind := range []struct {
		name     string
		perMille int
		run      func(*round, *testing.T)
	}{
		{"admission", 195, (*round).admission},
		{"claims", 30, (*round).claims},
		{"ranges", 60, (*round).ranges},
		{"quota", 100, (*round).quota},
		{"validation", 140, (*round).validation},
		{"tolerations", 30, (*round).tolerations},
		{"repairs", 40, (*round).repairs},
		{"scheduling", 225, (*round).scheduling},
		{"preemption", 125, (*round).preemption},
		{"fixes", 50, (*round).fixes},
		{"packing", 5, (*round).packing},
		{"chain", 150, (*round).chain},
		{"volumes", 100, (*round).volumes},
	} {
		t.Run(kind.name, func(t *testing.T) {
			r := &round{servers, rand.New(rand.NewSource(seed<<8 + int64(i))), seed, (total*kind.perMille + 999) / 1000, map[string]int{}}
			kind.run(r, t)
			t.Logf("seed %d: %v", seed, r.outcomes)
		})
	}
}

// try runs one case, and counts it under the outcome that it returns. A failure prints the input.
func (r *round) try(t *testing.T, input any, compare func(t *testing.T) (outcome string)) {
	t.Helper()
	number := 1
	for _, count := range r.outcomes {
		number += count
	}
	outcome := "failed"
	if !t.Run(strconv.Itoa(number), func(t *testing.T) { outcome = compare(t) }) {
		text, err := json.Marshal(input)
		require.NoError(t, err)
		t.Logf("case %d with KUBEMATCH_SEED=%d had the input\n%s", number, r.seed, text)
	}
	r.outcomes[outcome]++
}

// inGroups splits the cases into groups of about that size, which share a namespace or a cluster.
func (r *round) inGroups(size int) []int {
	var sizes []int
	for left := r.cases; left > 0; left -= size {
		sizes = append(sizes, min(size, left))
	}
	return sizes
}

func numbered(prefix string, i int) string {
	return fmt.Sprintf("%s-%d", prefix, i)
}
