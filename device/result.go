package device

import (
	"errors"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/reason"
)

// Result is the answer for some claims on one node. Its allocations and reasons are worked out on
// request. The zero value is Unknown.
type Result struct {
	allocator *Allocator
	node      string
	views     []*view
	outcome   *outcome
}

// outcome is how a search ended. Unless it has an error, it holds for every node with like devices.
type outcome struct {
	verdict reason.Verdict
	picks   []pick
	message string
	// cause is the whole reason, or else deepest is the first demand that could not be added.
	cause   reason.Reason
	deepest int
	err     error
}

// invalid returns the outcome of an error in a claim, which is Unknown if the cause is on our side.
func invalid(claim *Claim, field string, err error) *outcome {
	cause := reason.Reason{Code: reason.AllocationError, Field: field, Object: claim.object(), Found: err.Error()}
	if failed := (*selectorError)(nil); errors.As(err, &failed) {
		cause.Code, cause.Subject, cause.Want, cause.Found = reason.DeviceSelectorError, failed.option.name, failed.selector().expression, failed.cause.Error()
		cause.Field = failed.selector().field
		if failed.ofClass() {
			cause.Object = "DeviceClass/" + failed.option.className
		}
	}
	err = fmt.Errorf("claim %v: %w", claim, err)
	if errors.Is(err, errors.ErrUnsupported) {
		subject := fmt.Sprintf("the devices of request %s (%s)", cause.Subject, cause.Found)
		return &outcome{err: err, cause: reason.Reason{Code: reason.NotChecked, Field: cause.Field, Object: cause.Object, Subject: subject}}
	}
	return &outcome{verdict: reason.No, err: err, cause: cause}
}

// Verdict is Yes if all the claims can be allocated together, and No if they cannot or if there is
// an error. It is Unknown if the search reached a function that this package lacks, or [MaxSteps],
// or if the release is before 1.34, is newer than those known, or has a gate for devices that is not modelled.
func (r Result) Verdict() reason.Verdict {
	if r.outcome == nil || r.allocator.notChecked != nil {
		return reason.Unknown
	}
	return r.outcome.verdict
}

// Err is non-nil where the scheduler reports an error, and gives up on the pod for every node: a
// selector fails on a device that the search reaches, a claim is invalid or needs more than 32
// devices, or a request for all devices meets an unusable pool or breaks a constraint.
func (r Result) Err() error {
	if r.outcome == nil || r.outcome.verdict != reason.No || r.outcome.err == nil {
		return nil
	}
	err := withSpelling(r.outcome.err, r.misspellingsBehind(r.outcome.err))
	return &reasonedError{err, append([]reason.Reason{r.outcome.cause}, reason.Of(err)...)}
}

// reasonedError gives [reason.Of] the reasons behind an error.
type reasonedError struct {
	error
	reasons []reason.Reason
}

func (e *reasonedError) Unwrap() error { return e.error }

func (e *reasonedError) Reasons() []reason.Reason { return slices.Clone(e.reasons) }

// Message returns the scheduler's words for refusing the node, or "" if it would not or has an error.
func (r Result) Message() string {
	if r.outcome == nil {
		return ""
	}
	return r.outcome.message
}

// Score is the scheduler's score before it is scaled: for each request with alternatives, 8 if the
// first was chosen, 7 for the second, and so on.
func (r Result) Score() int64 {
	var score int64
	for _, o := range r.chosen() {
		if r.allocator.demands[o.demand].prioritized {
			score += int64(resourcev1.FirstAvailableDeviceRequestMaxSize - o.rank)
		}
	}
	return score
}

// chosen returns the option that meets each demand.
func (r Result) chosen() (options []*option) {
	if r.outcome == nil {
		return nil
	}
	for i, p := range r.outcome.picks {
		if i == 0 || r.outcome.picks[i-1].option != p.option {
			options = append(options, p.option)
		}
	}
	return options
}

// String returns the verdict, and the first reason if there is one.
func (r Result) String() string {
	if reasons := r.Reasons(); len(reasons) > 0 {
		return fmt.Sprintf("%v: %v", r.Verdict(), reasons[0])
	}
	return r.Verdict().String()
}
