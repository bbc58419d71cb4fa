// Package unchecked words what an answer leaves out because of its release.
package unchecked

import (
	"fmt"

	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Release returns a NotChecked reason if the version is newer than those known, and one for each gate
// that bears on any of the areas and is not modelled. For most releases it is nil, without allocating.
func Release(r release.Release, areas ...release.Area) []reason.Reason {
	var reasons []reason.Reason
	if !r.Known() {
		subject := fmt.Sprintf("what is new in Kubernetes %s, which is answered as %s", r, release.Newest())
		reasons = append(reasons, reason.Reason{Code: reason.NotChecked, Subject: subject})
	}
	for _, area := range areas {
		for _, gate := range r.Unmodelled(area) {
			reasons = distinct.Append(reasons, reason.Reason{Code: reason.NotChecked, Subject: "the setting of the feature gate " + gate})
		}
	}
	return reasons
}
