// Package reason holds the words that every kubematch package uses for "why not" and "what would
// help".
//
// A [Reason] is plain data: it is comparable, marshals to JSON, and becomes a sentence only when
// printed. Programs should test its [Code], which is stable. Sentences may be reworded.
package reason

import "strings"

// Code names one kind of refusal or warning. Its text never changes; later releases may add codes.
type Code string

// Reason is one cause of a refusal, or one warning. Each [Code] documents the fields that it fills.
type Reason struct {
	Code Code `json:"code"`
	// Field is the path of the field at fault, such as spec.nodeSelector[disk].
	Field string `json:"field,omitempty"`
	// Object is the other party, as Kind/name or Kind/namespace/name: the range that set the rule,
	// the pool that was tried, the pod in the way.
	Object string `json:"object,omitempty"`
	// Subject is what was compared: a label key, a resource name, a port.
	Subject string `json:"subject,omitempty"`
	// Want is what the rule asks for.
	Want string `json:"want,omitempty"`
	// Found is what was there instead.
	Found string `json:"found,omitempty"`
	// Source says where a value came from, for values that the author may not have written.
	Source string `json:"source,omitempty"`
}

// String returns the reason as a sentence, without its field path.
func (r Reason) String() string {
	p := phraseOf(r.Code)
	text := p.claim
	if r.Want == "" && p.withoutWant != "" {
		text = p.withoutWant
	}
	if r.Found != "" {
		text += p.finding
	}
	if r.Source != "" {
		text += " ({source})"
	}
	return strings.NewReplacer(
		"{code}", string(r.Code), "{object}", r.Object, "{subject}", r.Subject,
		"{want}", r.Want, "{found}", r.Found, "{source}", r.Source,
	).Replace(text)
}

// Redacted returns the reason without what was learned from a node or from the pods on it, which
// a tenant may not be allowed to see. What the tenant wrote stays. A rule that a volume, a class or a
// scheduler's profile brings goes too, as it can name a node.
func (r Reason) Redacted() Reason {
	p := phraseOf(r.Code)
	if p.withoutWant != "" && (p.foreign || r.Source != "") {
		r.Want, r.Found, r.Source = "", "", ""
	}
	if p.private {
		r.Object, r.Found = "", ""
	}
	return r
}

// phrase is how one code reads. Placeholders such as {want} stand for the fields of a Reason.
type phrase struct {
	claim   string
	finding string // follows the claim when Found is set
	private bool   // Found and Object are node details, so only the finding may use them
	// withoutWant is the claim once Want is redacted, for a rule that may come from an object which the
	// tenant did not write. It always does if foreign is set, and otherwise if Source is.
	withoutWant string
	foreign     bool
}

func phraseOf(code Code) phrase {
	for _, phrases := range []map[Code]phrase{
		catalogPhrases,
		devicePhrases,
		disruptionPhrases,
		errorPhrases,
		nodePhrases,
		admissionPhrases,
		poolLintPhrases,
		poolPhrases,
		volumePhrases,
		workloadPhrases,
	} {
		if p, ok := phrases[code]; ok {
			return p
		}
	}
	// The code may come from the JSON of a later release.
	return phrase{claim: "{code}", finding: ": found {found}", private: true}
}
