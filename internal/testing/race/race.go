//go:build unix

// Package race times kubematch beside a peer, in a way that holds on a busy machine. The two take short
// turns on one thread, and each turn is measured in the CPU time of the process.
//
// A row reports each side's median turn, for one piece of work: ours as cpu-ns/op, and the peer's as
// peer-cpu-ns/op. It takes at least five turns, or one with -short.
package race

import (
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	turnLength  = 20 * time.Millisecond
	fewestTurns = 5
)

// Run times a row, once both sides have given equal answers for the first pieces of the work.
func Run[T any](b *testing.B, name string, checked int, peer, ours func(piece int) T) {
	b.Helper()
	RunWith(b, name, checked, func(t require.TestingT, want, got T) { require.Equal(t, want, got) }, peer, ours)
}

// RunWith is Run for answers that may differ, as in their order. agree fails if they differ by more.
func RunWith[T any](b *testing.B, name string, checked int, agree func(t require.TestingT, peer, ours T), peer, ours func(piece int) T) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		for piece := range checked {
			agree(b, peer(piece), ours(piece))
		}
		measure(b, &side[T]{unit: "peer-cpu-ns/op", work: peer, next: checked}, &side[T]{unit: "cpu-ns/op", work: ours, next: checked})
	})
}

// SameElements is for [RunWith], where the answers are lists in any order.
func SameElements[T ~int | ~string](t require.TestingT, peer, ours []T) {
	require.Equal(t, slices.Sorted(slices.Values(peer)), slices.Sorted(slices.Values(ours)))
}

// Alone times work that has no peer.
func Alone[T any](b *testing.B, name string, ours func(piece int) T) {
	b.Helper()
	b.Run(name, func(b *testing.B) { measure(b, &side[T]{unit: "cpu-ns/op", work: ours}) })
}

var untimed time.Duration

// Untimed leaves a step out of the time of the piece that takes it.
func Untimed(step func()) {
	start := now()
	step()
	untimed += now() - start
}

func now() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano()+usage.Stime.Nano()) - untimed
}

type side[T any] struct {
	unit          string
	work          func(piece int) T
	next, perTurn int
	times         []float64
}

func (s *side[T]) turn() time.Duration {
	start := now()
	for range s.perTurn {
		s.work(s.next)
		s.next++
	}
	return now() - start
}

// calibrate finds how many pieces fill a turn.
func (s *side[T]) calibrate() {
	for s.perTurn = 1; ; s.perTurn *= 4 {
		took := s.turn()
		if took > turnLength/4 {
			s.perTurn = max(1, int(time.Duration(s.perTurn)*turnLength/took))
			return
		}
	}
}

func measure[T any](b *testing.B, sides ...*side[T]) {
	b.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, s := range sides {
		s.calibrate()
	}
	takeTurns := func() {
		for _, s := range sides {
			s.times = append(s.times, float64(s.turn())/float64(s.perTurn))
		}
	}
	for b.Loop() {
		takeTurns()
	}
	for len(sides[0].times) < fewestTurns && !testing.Short() {
		takeTurns()
	}
	b.ReportMetric(0, "ns/op") // hides the length of a turn
	for _, s := range sides {
		slices.Sort(s.times)
		b.ReportMetric(s.times[len(s.times)/2], s.unit)
	}
}
