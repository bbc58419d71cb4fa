package reason

// Codes for why consolidation leaves a node as it is.
const (
	// NodeUnmanaged: the node belongs to no known NodePool. Subject is the label that names one, and
	// Found its value.
	NodeUnmanaged Code = "NodeUnmanaged"
	// NodeNotInitialized: the node lacks the label Subject, which Karpenter sets once it is in service.
	NodeNotInitialized Code = "NodeNotInitialized"
	// NodeLeaving: the node is being deleted or drained already.
	NodeLeaving Code = "NodeLeaving"
	// NodeRebooting: Karpenter is rebooting the node.
	NodeRebooting Code = "NodeRebooting"
	// NodeAwaited: the pod Found, which is pending or on a node that is leaving, needs the node.
	NodeAwaited Code = "NodeAwaited"
	// DoNotDisrupt: the node or pod Object has the annotation Subject, set to Found.
	DoNotDisrupt Code = "DoNotDisrupt"
	// EvictionBlocked: the PodDisruptionBudget Object allows no disruption of the pod Found.
	EvictionBlocked Code = "EvictionBlocked"
	// SeveralDisruptionBudgets: the pod Object is under the PodDisruptionBudgets Found, and the API
	// server evicts no pod that is under more than one.
	SeveralDisruptionBudgets Code = "SeveralDisruptionBudgets"
	// ConsolidationOff: the pool Object has consolidateAfter: Never.
	ConsolidationOff Code = "ConsolidationOff"
	// InvalidDisruption: the setting at Field of the pool Object cannot be read. Want says why.
	InvalidDisruption Code = "InvalidDisruption"
	// NodeNotEmpty: the pool Object has the policy WhenEmpty, and the node has the pod Found to move.
	NodeNotEmpty Code = "NodeNotEmpty"
	// TooRecent: the pool Object waits Want after a node's pods change, which lasts until Found.
	TooRecent Code = "TooRecent"
	// PoolBudgetSpent: the budget at Field of the pool Object lets Want nodes go at once for the
	// cause Subject, and Found are not ready, leaving, or taken by the plan.
	PoolBudgetSpent Code = "PoolBudgetSpent"
	// OfferingUnknown: the node's label Subject is missing, or is Found, for which the catalog has no price.
	OfferingUnknown Code = "OfferingUnknown"
	// NodeReceivesPods: the plan moves pods to the node.
	NodeReceivesPods Code = "NodeReceivesPods"
	// PodCannotMove: the pod Found fits on no other node, and no single new node takes it with the
	// others that do not.
	PodCannotMove Code = "PodCannotMove"
	// NoCheaperNode: some pods need a new node, and none that is sure to cost less than Want an hour
	// would serve. Found is the cheapest that would.
	NoCheaperNode Code = "NoCheaperNode"
	// SpotToSpot: the node is spot and so would its replacement be. That needs a feature gate, and
	// Want cheaper types; Found is their number if the gate is on.
	SpotToSpot Code = "SpotToSpot"
	// NotWorthDisruption: the pool Object has the policy Balanced, and the share of its cost that
	// would be saved is Found times the share of disruption, where Want is needed.
	NotWorthDisruption Code = "NotWorthDisruption"
)

// Codes for why a node has drifted from the pool Object, beside LabelMismatch and LabelMissing.
const (
	// TemplateChanged: the annotation Subject is Want on the pool, and was Found when the node was launched.
	TemplateChanged Code = "TemplateChanged"
	// NoLongerOffered: the catalog lacks the node's type or offering, which Found describes.
	NoLongerOffered Code = "NoLongerOffered"
	// MarkedDrifted: the node's NodeClaim has the condition Drifted, for the cause Found.
	MarkedDrifted Code = "MarkedDrifted"
)

var disruptionPhrases = map[Code]phrase{
	NodeUnmanaged:            {claim: "the node belongs to no known NodePool", finding: ": its {subject} is {found}", private: true},
	NodeNotInitialized:       {claim: "the node is not initialized: it lacks {subject}=true"},
	NodeLeaving:              {claim: "the node is being removed already"},
	NodeRebooting:            {claim: "the node is rebooting"},
	NodeAwaited:              {claim: "a pod that waits for a place needs the node", finding: ": {found}", private: true},
	DoNotDisrupt:             {claim: "the annotation {subject} protects the node", finding: ": it is {found} on {object}", private: true},
	EvictionBlocked:          {claim: "a PodDisruptionBudget allows no eviction", finding: ": {object} covers {found}", private: true},
	SeveralDisruptionBudgets: {claim: "a pod under several PodDisruptionBudgets cannot be evicted", finding: ": {object} is under {found}", private: true},
	ConsolidationOff:         {claim: "the pool's consolidateAfter is Never"},
	InvalidDisruption:        {claim: "the pool's disruption settings are invalid: {want}"},
	NodeNotEmpty:             {claim: "the pool removes only empty nodes", finding: ", and this one has {found} to move", private: true},
	TooRecent:                {claim: "the pool waits {want} after a node's pods change", finding: ", until {found}", private: true},
	PoolBudgetSpent:          {claim: "the pool's budget for {subject} nodes allows {want} at once", finding: ", with {found} disrupted already"},
	OfferingUnknown:          {claim: "the catalog has no price for the node's {subject}", finding: ", which is {found}", private: true},
	NodeReceivesPods:         {claim: "the node takes the pods of one that goes"},
	PodCannotMove:            {claim: "its pods fit neither on the other nodes nor on one new node", finding: ": {found} is left over", private: true},
	NoCheaperNode:            {claim: "no replacement is sure to cost less than {want} an hour", finding: "; the cheapest is {found}"},
	SpotToSpot:               {claim: "replacing spot with spot needs the SpotToSpotConsolidation gate and {want} cheaper types", finding: "; there are {found}"},
	NotWorthDisruption:       {claim: "the Balanced policy needs a score of {want} for saving against disruption", finding: ", and it is {found}"},

	TemplateChanged: {claim: "the pool's template has changed since the node was launched"},
	NoLongerOffered: {claim: "the node's machine is no longer offered", finding: ": {found}", private: true},
	MarkedDrifted:   {claim: "Karpenter has marked the node as drifted", finding: ": {found}", private: true},
}
