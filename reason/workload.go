package reason

// Codes for why a workload's old pods stay, or its new ones are not made. Field is the workload's.
const (
	// RolloutHeld: the strategy keeps Want pods available, and only Found are, so no old pod may go.
	RolloutHeld Code = "RolloutHeld"
	// RolloutPaused: the Deployment is paused.
	RolloutPaused Code = "RolloutPaused"
	// PartitionHolds: the pods of a StatefulSet below the ordinal Want keep their template.
	PartitionHolds Code = "PartitionHolds"
	// PodsNotReplaced: Found pods have an older template, and nothing replaces them until they are deleted.
	PodsNotReplaced Code = "PodsNotReplaced"
	// WaitsForPod: the controller goes no further until the pod Object is ready.
	WaitsForPod Code = "WaitsForPod"
)

// Codes for what a drain, or the loss of a node, does to the pod Object. Found is its node.
const (
	// PodNotRecreated: the pod has no controller, so nothing makes it again.
	PodNotRecreated Code = "PodNotRecreated"
	// LocalDataLost: the pod loses what it keeps in the emptyDir volume Subject.
	LocalDataLost Code = "LocalDataLost"
)

// Codes for warnings about the object Object.
const (
	// NeverEvictable: the PodDisruptionBudget allows no eviction even when all its pods are ready.
	// Want is its rule, and Found how many pods it expects.
	NeverEvictable Code = "NeverEvictable"
	// ObjectRefused: the API server or Karpenter would refuse the object, so it is left out. Want says why.
	ObjectRefused Code = "ObjectRefused"
	// NodeMissing: pods are bound to the node, which was not given. Found counts such nodes.
	NodeMissing Code = "NodeMissing"
	// NodeTakesNoPods: the node's status.allocatable has no entry for pods.
	NodeTakesNoPods Code = "NodeTakesNoPods"
	// KeptByApply: the stored object has Field and the manifest lacks it, but kubectl apply removes
	// only what an earlier apply set.
	KeptByApply Code = "KeptByApply"
)

var workloadPhrases = map[Code]phrase{
	RolloutHeld:     {claim: "no old pod may go, as the strategy keeps {want} available", finding: ", and there are {found}"},
	RolloutPaused:   {claim: "the rollout is paused"},
	PartitionHolds:  {claim: "the partition keeps the pods below {want} on their old template"},
	PodsNotReplaced: {claim: "pods of an older template are not replaced until they are deleted", finding: ", and there are {found}"},
	WaitsForPod:     {claim: "the controller goes no further until {object} is ready"},

	PodNotRecreated: {claim: "{object} has no controller, so nothing makes it again"},
	LocalDataLost:   {claim: "{object} loses the data in its emptyDir volume {subject}"},

	NeverEvictable:  {claim: "the budget can never allow an eviction, so every drain stalls on it: it has {want}", finding: ", and its pods number {found}"},
	ObjectRefused:   {claim: "left out, as it would be refused: {want}"},
	NodeMissing:     {claim: "is not in the input, though pods are bound to it", finding: " ({found} missing in all)"},
	NodeTakesNoPods: {claim: "status.allocatable has no pods, so the node takes none"},
	KeptByApply:     {claim: "the manifest lacks this field, but it stays: kubectl apply removes only what an earlier apply set"},
}
