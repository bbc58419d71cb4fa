package reason

// Codes for a pod against a NodePool, which Object names. A Field that starts with spec.template,
// spec.limits, spec.replicas, metadata or status is the pool's; any other is the pod's.
const (
	// NoPools: there is no NodePool to try.
	NoPools Code = "NoPools"
	// NotProvisionable: Karpenter launches no node for a pod of this sort, which Want describes.
	NotProvisionable Code = "NotProvisionable"
	// PoolStatic: the pool keeps a fixed number of nodes, and launches none for a pod.
	PoolStatic Code = "PoolStatic"
	// PoolDeleting: the pool is being deleted.
	PoolDeleting Code = "PoolDeleting"
	// PoolNotReady: the pool or its node class has conditions, and Ready is not true; or the class is
	// missing or being deleted. Found is the explanation.
	PoolNotReady Code = "PoolNotReady"
	// LabelNotInPool: the clause Want needs the label Subject, which neither the pool nor any type has.
	LabelNotInPool Code = "LabelNotInPool"
	// NoTypeMatches: the clause Want, on the label Subject, removes the last types. Found lists
	// values that they have.
	NoTypeMatches Code = "NoTypeMatches"
	// NotOffered: no type that matches is sold in an allowed zone and capacity type.
	NotOffered Code = "NotOffered"
	// NoTypeLargeEnough: no type that matches has room for Want of the resource Subject. Found
	// describes the one that comes nearest.
	NoTypeLargeEnough Code = "NoTypeLargeEnough"
	// SoldOut: the types Found would serve, but none of their allowed offerings is available.
	SoldOut Code = "SoldOut"
	// OverPoolLimit: every type that would serve has more of the resource Subject than is left
	// under the pool's limit, which is Want. Found is what is left.
	OverPoolLimit Code = "OverPoolLimit"
	// TooFewValues: minValues asks for Want distinct values of the label Subject, and the types
	// that would serve have Found.
	TooFewValues Code = "TooFewValues"
	// DomainDown: the pool would launch a node with the value Want for the label Subject, but that
	// topology domain is down.
	DomainDown Code = "DomainDown"
	// NoRoomBesideAffinity: no machine holds the pod together with those that it must share a node with.
	NoRoomBesideAffinity Code = "NoRoomBesideAffinity"
)

var poolPhrases = map[Code]phrase{
	NoPools:           {claim: "there is no NodePool"},
	NotProvisionable:  {claim: "no node is launched for a pod that {want}"},
	PoolStatic:        {claim: "the pool is static: it has replicas, and launches no node for a pod"},
	PoolDeleting:      {claim: "the pool is being deleted"},
	PoolNotReady:      {claim: "the pool is not ready", finding: ": {found}", private: true},
	LabelNotInPool:    {claim: "needs {want}, but the pool does not give its nodes that label"},
	NoTypeMatches:     {claim: "no type is left that has {want}", finding: "; they have {found}"},
	NotOffered:        {claim: "no type that matches is offered in an allowed zone and capacity type"},
	NoTypeLargeEnough: {claim: "no type that matches has room for {subject} {want}", finding: "; the nearest is {found}"},
	SoldOut:           {claim: "every offering that would serve is sold out", finding: ": {found}"},
	OverPoolLimit:     {claim: "every type that would serve goes over the pool's {subject} limit of {want}", finding: ", of which {found} is left"},
	TooFewValues:      {claim: "minValues asks for {want} values of {subject}", finding: ", and the types that would serve have {found}"},
	DomainDown:        {claim: "the node would be in {subject}={want}, which is down"},

	NoRoomBesideAffinity: {claim: "no machine holds the pod together with those that it must share a node with"},
}
