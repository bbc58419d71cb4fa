package reason

import "fmt"

// Verdict is the answer to a question of yes or no. It marshals as "unknown", "no" or "yes".
type Verdict uint8

const (
	// Unknown means that the answer depends on something that was not checked.
	Unknown Verdict = iota
	// No means that something stands in the way.
	No
	// Yes means that nothing stands in the way, and that nothing was left unchecked.
	Yes
)

// String returns "unknown", "no" or "yes".
func (v Verdict) String() string {
	switch v {
	case No:
		return "no"
	case Yes:
		return "yes"
	default:
		return "unknown"
	}
}

// MarshalText returns what [Verdict.String] does.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what [Verdict.MarshalText] writes.
func (v *Verdict) UnmarshalText(text []byte) error {
	for _, candidate := range []Verdict{Unknown, No, Yes} {
		if string(text) == candidate.String() {
			*v = candidate
			return nil
		}
	}
	return fmt.Errorf(`verdict %q is not "unknown", "no" or "yes"`, text)
}
