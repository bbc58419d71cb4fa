package admission

import (
	"fmt"
	"slices"

	"github.com/kubematch/kubematch/reason"
)

// Result is the API server's answer for one object. It is immutable. The zero value is Unknown.
type Result struct {
	verdict    reason.Verdict
	err        error
	notChecked []reason.Reason
	fixes      func() []reason.Fix
}

// Verdict is Yes if the server would store the object, and No if it would refuse it. It is Unknown if
// that depends on something that was not checked. That includes a refusal which a mutating webhook
// might prevent, by adding what the object lacks.
func (r Result) Verdict() reason.Verdict { return r.verdict }

// Err returns the refusal that was found, or nil. Unless the object cannot be read, it is a [*limits.Refusal].
func (r Result) Err() error { return r.err }

// Reasons returns the causes of the refusal, if there is one.
func (r Result) Reasons() []reason.Reason {
	reasons := reason.Of(r.err)
	if r.err != nil && len(reasons) == 0 {
		return []reason.Reason{{Code: reason.InvalidField, Want: r.err.Error()}}
	}
	return reasons
}

// NotChecked names what could change the answer and was left out. Each reason has the code [reason.NotChecked].
func (r Result) NotChecked() []reason.Reason { return slices.Clone(r.notChecked) }

// Fixes returns changes that were tried and get the object admitted, or nil. For a new pod they are
// those of [Chain.Fixes]. For any other object they correct its fields, where the remedy is plain.
func (r Result) Fixes() []reason.Fix {
	if r.fixes == nil {
		return nil
	}
	return r.fixes()
}

// String returns the verdict, with the refusal or with what was not checked.
func (r Result) String() string {
	switch {
	case r.verdict == reason.No:
		return "no: " + r.err.Error()
	case len(r.notChecked) > 0:
		return fmt.Sprint("unknown: ", r.notChecked)
	}
	return r.verdict.String()
}
