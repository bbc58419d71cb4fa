// Package repair finds the nearest amounts of one resource that LimitRanges allow a pod. It works on
// plain numbers, and knows nothing of defaults or of who wrote a value.
package repair

import (
	"math/big"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
)

// Pod is one resource of a pod: the values of each container, in the server's order, and last those of
// spec.resources.
type Pod []Values

// Values is a request and a limit, in thousandths. Each is nil if absent.
type Values struct {
	Role           resources.Role
	Request, Limit *big.Int
}

// Solve returns the values nearest to the pod's that meet the rules, or else nil and the rules that clash.
// It avoids fractions of a byte if it can.
func Solve(r Rules, pod Pod) (solved Pod, conflicts []reason.Reason) {
	var s *solver
	for _, unit := range []*big.Int{naturalUnit(r.name), finestUnit(r.name)} {
		s = newSolver(r, pod, unit)
		if s.solve() {
			return s.result(), nil
		}
	}
	return nil, r.conflicts(s.width())
}
