package reason

// Codes for a pod or a claim against a LimitRange, which is Object. Subject is the resource, and
// Source says where the values came from. Field is spec.containers when the rule is on a pod's total.
const (
	// RequestBelowMinimum: the request Found is less than the minimum Want.
	RequestBelowMinimum Code = "RequestBelowMinimum"
	// LimitBelowMinimum: the limit Found is less than the minimum Want.
	LimitBelowMinimum Code = "LimitBelowMinimum"
	// RequestAboveMaximum: the request Found is more than the maximum Want.
	RequestAboveMaximum Code = "RequestAboveMaximum"
	// LimitAboveMaximum: the limit Found is more than the maximum Want.
	LimitAboveMaximum Code = "LimitAboveMaximum"
	// RatioExceeded: the limit is Found times the request, and may be at most Want times.
	RatioExceeded Code = "RatioExceeded"
	// RequestRequired: the rule Want needs a request. There is none, or Found is 0 under a ratio.
	RequestRequired Code = "RequestRequired"
	// LimitRequired: the rule Want needs a limit. There is none, or Found is 0 under a ratio.
	LimitRequired Code = "LimitRequired"
)

// Codes for requests and limits that are invalid once defaults are applied. Subject is the
// resource, and Source says where the values came from.
const (
	// RequestAboveLimit: the request Found is more than the limit Want.
	RequestAboveLimit Code = "RequestAboveLimit"
	// LimitMustEqualRequest: the resource cannot be overcommitted. Want is the request, and Found
	// is the limit, if there is one.
	LimitMustEqualRequest Code = "LimitMustEqualRequest"
	// PodLevelExceeded: the containers ask for Found, and the pod-level resources allow Want.
	PodLevelExceeded Code = "PodLevelExceeded"
	// WrongUnit: a warning that the amount Found was most likely meant to be Want.
	WrongUnit Code = "WrongUnit"
	// InvalidResource: a name or an amount is not allowed. Want says why.
	InvalidResource Code = "InvalidResource"
)

// Codes for a pod, or another object, against a ResourceQuota, which is Object. Subject is the name in the quota, such
// as requests.cpu.
const (
	// QuotaExceeded: the pod charges Want, and Found is left.
	QuotaExceeded Code = "QuotaExceeded"
	// QuotaNeedsValue: the quota needs the request or limit at Field, which is not set.
	QuotaNeedsValue Code = "QuotaNeedsValue"
	// QuotaUsageUnknown: the quota's status does not say how much is used.
	QuotaUsageUnknown Code = "QuotaUsageUnknown"
)

// Codes for the other steps of admission.
const (
	// NamespaceAmbiguous: the object has no namespace, and the policies Subject come from several,
	// of which Found names two.
	NamespaceAmbiguous Code = "NamespaceAmbiguous"
	// NamespaceMissing: the namespace Subject does not exist.
	NamespaceMissing Code = "NamespaceMissing"
	// NamespaceTerminating: the namespace Subject is being deleted.
	NamespaceTerminating Code = "NamespaceTerminating"
	// RuntimeClassMissing: no RuntimeClass is named Subject.
	RuntimeClassMissing Code = "RuntimeClassMissing"
	// RuntimeClassConflict: the pod sets Subject to Found, where its RuntimeClass, if it has one,
	// gives Want.
	RuntimeClassConflict Code = "RuntimeClassConflict"
	// ServiceAccountMissing: the namespace has no ServiceAccount named Subject.
	ServiceAccountMissing Code = "ServiceAccountMissing"
	// PodSecurityViolated: Field breaks the check Subject of the Pod Security level that the namespace
	// Object enforces, and must be Want.
	PodSecurityViolated Code = "PodSecurityViolated"
	// NamespaceForbids: the namespace Object does not allow what is at Field. Want says why.
	NamespaceForbids Code = "NamespaceForbids"
	// ExpansionNotAllowed: the claim may not grow. Want says why.
	ExpansionNotAllowed Code = "ExpansionNotAllowed"
	// UnknownField: the release has no Field. Found is the one that was probably meant.
	UnknownField Code = "UnknownField"
	// KindNotServed: no server of the release has the kind Subject. Found is the one that was probably meant.
	KindNotServed Code = "KindNotServed"
	// ServerRefused: the API server refuses the object, or has recorded that it did. Want is its message.
	ServerRefused Code = "ServerRefused"
	// WebhookUnavailable: the webhook Subject of the configuration Object fails closed, and no pod of its
	// Service Want is ready.
	WebhookUnavailable Code = "WebhookUnavailable"
	// QOSClassChanges: a resize would take the pod from the class Want to Found.
	QOSClassChanges Code = "QOSClassChanges"
)

// Codes for faults of LimitRanges themselves. Field is in the range Object, and Subject is the resource.
const (
	// RangesConflict: nothing meets the rule Want together with the rule Found. Found is empty when
	// Want is impossible alone.
	RangesConflict Code = "RangesConflict"
	// DefaultsConflict: ranges give the different defaults Want and Found, and the server picks
	// either.
	DefaultsConflict Code = "DefaultsConflict"
	// DefaultRefused: a pod of one container that relies on the range's defaults is refused. Want
	// says why.
	DefaultRefused Code = "DefaultRefused"
)

var admissionPhrases = map[Code]phrase{
	RequestBelowMinimum: {claim: "{object} needs the {subject} request to be at least {want}", finding: ", but it is {found}"},
	LimitBelowMinimum:   {claim: "{object} needs the {subject} limit to be at least {want}", finding: ", but it is {found}"},
	RequestAboveMaximum: {claim: "{object} needs the {subject} request to be at most {want}", finding: ", but it is {found}"},
	LimitAboveMaximum:   {claim: "{object} needs the {subject} limit to be at most {want}", finding: ", but it is {found}"},
	RatioExceeded:       {claim: "{object} needs the {subject} limit to be at most {want} times the request", finding: ", but it is {found} times"},
	RequestRequired:     {claim: "{object} needs a request for {subject} because of its {want}", finding: ", and {found} does not count"},
	LimitRequired:       {claim: "{object} needs a limit on {subject} because of its {want}", finding: ", and {found} does not count"},

	RequestAboveLimit:     {claim: "the {subject} request must not exceed the limit of {want}", finding: ", but it is {found}"},
	LimitMustEqualRequest: {claim: "{subject} needs a limit equal to the request of {want}", finding: ", but it is {found}"},
	PodLevelExceeded:      {claim: "the pod-level resources allow {want} of {subject}", finding: ", but the containers ask for {found}"},
	WrongUnit:             {claim: "the {subject} was probably meant to be {want}", finding: ", not {found}"},
	InvalidResource:       {claim: "invalid resources: {want}"},

	QuotaExceeded:     {claim: "{object} has too little {subject} left: needs {want}", finding: ", {found} left"},
	QuotaNeedsValue:   {claim: "{object} restricts {subject}, so every container must set it"},
	QuotaUsageUnknown: {claim: "{object} has not yet counted its {subject}"},

	NamespaceAmbiguous:    {claim: "no namespace is set, and the {subject} come from several", finding: ", such as {found}"},
	NamespaceMissing:      {claim: "no namespace is named {subject}"},
	NamespaceTerminating:  {claim: "the namespace {subject} is being deleted"},
	RuntimeClassMissing:   {claim: "no RuntimeClass is named {subject}"},
	RuntimeClassConflict:  {claim: "only a RuntimeClass may decide the pod's {subject}, which must be {want}", finding: ", but the pod sets {found}"},
	ServiceAccountMissing: {claim: "the namespace has no ServiceAccount named {subject}"},
	PodSecurityViolated:   {claim: "Pod Security's check of {subject} needs this field to be {want}"},
	NamespaceForbids:      {claim: "{object} does not allow this: {want}"},
	ExpansionNotAllowed:   {claim: "the claim cannot be expanded: {want}"},
	UnknownField:          {claim: "there is no such field", finding: "; did you mean {found}?"},
	KindNotServed:         {claim: "the server has no kind {subject}", finding: "; did you mean {found}?"},
	ServerRefused:         {claim: "the API server refuses it: {want}"},
	WebhookUnavailable:    {claim: "the webhook {subject} of {object} must allow each new pod, and no pod of its Service {want} is ready to answer"},
	QOSClassChanges:       {claim: "a resize must leave the pod {want}", finding: ", but it would be {found}"},

	RangesConflict:   {claim: "no amount of {subject} can meet {want}", finding: " together with {found}"},
	DefaultsConflict: {claim: "the {subject} default is ambiguous: the server may pick {want}", finding: " or {found}"},
	DefaultRefused:   {claim: "a pod of one container that relies on the defaults of {object} is refused: {want}"},
}
