package repair

import (
	"math/big"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
)

// Separate takes a pod within the rules whose requests equal their limits, and parts one request
// from its limit by a unit, which makes the pod Burstable. That is the pod-level pair if podLevel is
// set. Otherwise it prefers a container whose values already differ from those in before. It returns nil if
// the rules allow no such change.
func Separate(r Rules, pod, before Pod, podLevel bool) Pod {
	var changed, others []int
	for i, now := range pod[:len(pod)-1] {
		if now.Equal(before[i]) {
			others = append(others, i)
		} else {
			changed = append(changed, i)
		}
	}
	if podLevel {
		changed, others = []int{len(pod) - 1}, nil
	}
	for _, moves := range [][]func(*solver, *pair){{(*solver).raiseLimit, (*solver).lowerRequest}, {(*solver).outgrowRatio}} {
		for _, i := range append(changed, others...) {
			for _, move := range moves {
				s := newSolver(r, pod, naturalUnit(r.name))
				move(s, s.pairs[i])
				if s.pairs[i].request.value.Sign() >= 0 && s.holds() {
					return s.result()
				}
			}
		}
	}
	return nil
}

// Equal reports whether both have the same amounts.
func (v Values) Equal(other Values) bool {
	return bound.FromBig(v.Request).Cmp(bound.FromBig(other.Request)) == 0 && bound.FromBig(v.Limit).Cmp(bound.FromBig(other.Limit)) == 0
}

func (s *solver) raiseLimit(b *pair) {
	b.limit.value = plus(b.limit.value, s.unit)
}

func (s *solver) lowerRequest(b *pair) {
	b.request.value = minus(b.request.value, s.unit)
	// A pod-level request must still cover the containers.
	for _, phase := range s.phases {
		for _, c := range phase {
			if exceeds(sum(phase, valueOn(resources.Request)), s.pod.request.value) && exceeds(c.request.value, s.perContainer.floor(s.unit)) {
				c.request.value = minus(c.request.value, s.unit)
			}
		}
	}
}

// outgrowRatio is for amounts so small that a unit more is more than the ratio allows.
func (s *solver) outgrowRatio(b *pair) {
	within := func(request *big.Int) bool {
		return s.perContainer.ratioAllows(request, plus(request, s.unit)) && s.perPod.ratioAllows(request, plus(request, s.unit))
	}
	// No ratio is nearer to 1 than a thousandth.
	b.request.value = s.nearest(b.request.value, plus(b.request.value, times(s.unit, big.NewInt(2*bound.MilliPerWhole))), within)
	b.limit.value = plus(b.request.value, s.unit)
}
