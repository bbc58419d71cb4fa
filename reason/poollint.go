package reason

// Codes for warnings about a NodePool, which Object names.
const (
	// FewTypes: the pool allows only the types Found, so a shortage of those stops it. Want is the
	// requirement that removed the most.
	FewTypes Code = "FewTypes"
	// LimitBelowEveryType: one node of any allowed type has more of the resource Subject than the
	// pool's limit, which is Want. Found is the least that a type has.
	LimitBelowEveryType Code = "LimitBelowEveryType"
	// UnknownValue: no type or offering has the value Want for the label Subject. Found is the
	// nearest that one has, if any is near.
	UnknownValue Code = "UnknownValue"
	// UnknownResource: no type has the resource Subject, so a limit on it has no effect. Found
	// is the resource that was probably meant.
	UnknownResource Code = "UnknownResource"
)

var poolLintPhrases = map[Code]phrase{
	FewTypes:            {claim: "the pool allows very few types", finding: ": {found}"},
	LimitBelowEveryType: {claim: "no allowed type fits under the {subject} limit of {want}", finding: "; the smallest has {found}"},
	UnknownValue:        {claim: "no type has {subject}={want}", finding: "; did you mean {found}?"},
	UnknownResource:     {claim: "no type has the resource {subject}, so its limit does nothing", finding: "; did you mean {found}?"},
}
