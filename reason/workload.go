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
	// SelectorLosesPods: the controller sets the label Subject itself, and its pods then miss its own selector.
	SelectorLosesPods Code = "SelectorLosesPods"
	// NoTimeToRun: the Job's activeDeadlineSeconds is 0.
	NoTimeToRun Code = "NoTimeToRun"
)

// Codes for why the pod Object is not ready, though it has a node.
const (
	// ContainerFails: its container Subject is in the state Want, such as CrashLoopBackOff. Found is the kubelet's message.
	ContainerFails Code = "ContainerFails"
	// NodeUnreachable: no kubelet answers on its node Found, so it can neither start nor stop.
	NodeUnreachable Code = "NodeUnreachable"
	// MultiAttach: the volume of its ReadWriteOnce claim Subject is attached to the node Found, for another pod.
	MultiAttach Code = "MultiAttach"
)

// Codes for a pod that waits for its PodGroup, which is Object.
const (
	// PodGroupMissing: the group does not exist.
	PodGroupMissing Code = "PodGroupMissing"
	// TooFewMembers: the group needs Want pods, and only Found exist.
	TooFewMembers Code = "TooFewMembers"
	// GangDoesNotFit: Want pods must be placed together, on nodes that share the label Subject if that is set,
	// and a place was found for Found. Field and Object name the next pod.
	GangDoesNotFit Code = "GangDoesNotFit"
)

// Codes for what a drain, or the loss of a node, does to the pod Object. Found is its node.
const (
	// PodNotRecreated: the pod has no controller, so nothing makes it again.
	PodNotRecreated Code = "PodNotRecreated"
	// LocalDataLost: the pod loses what it keeps in the emptyDir volume Subject.
	LocalDataLost Code = "LocalDataLost"
	// HostDataLeft: what the pod wrote to the hostPath volume Subject stays on the node.
	HostDataLeft Code = "HostDataLeft"
	// LocalVolumeLost: the volume of the pod's claim Subject is on the node, and goes with it.
	LocalVolumeLost Code = "LocalVolumeLost"
	// Preempted: the pod is deleted to make room for a pod of the workload Subject.
	Preempted Code = "Preempted"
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

	SelectorLosesPods: {claim: "the controller sets the label {subject} itself, so its new pods would miss its own selector"},
	NoTimeToRun:       {claim: "activeDeadlineSeconds is 0, so the Job fails before it makes a pod; leave the field out for no deadline"},

	PodNotRecreated: {claim: "{object} has no controller, so nothing makes it again"},
	LocalDataLost:   {claim: "{object} loses the data in its emptyDir volume {subject}"},

	HostDataLeft:    {claim: "{object} leaves the data of its hostPath volume {subject} behind"},
	LocalVolumeLost: {claim: "{object} loses the local volume of its claim {subject}"},
	Preempted:       {claim: "a pod is preempted for {subject}", finding: ": {object} on {found}", private: true},

	ContainerFails:  {claim: "the container {subject} of {object} is in {want}", finding: ": {found}"},
	NodeUnreachable: {claim: "the pod can neither start nor stop, as its node is unreachable", finding: ": {object} on {found}", private: true},
	MultiAttach:     {claim: "the ReadWriteOnce claim {subject} cannot attach, as another pod uses it on another node", finding: ": {found}", private: true},
	PodGroupMissing: {claim: "{object} does not exist, so no pod of it is scheduled"},
	TooFewMembers:   {claim: "{object} needs {want} pods before any is scheduled", finding: ", and there are {found}"},
	GangDoesNotFit:  {claim: "{want} pods must be placed together", finding: ", and a place was found for {found}"},

	NeverEvictable:  {claim: "the budget can never allow an eviction, so every drain stalls on it: it has {want}", finding: ", and the number of its pods is {found}"},
	ObjectRefused:   {claim: "left out, as it would be refused: {want}"},
	NodeMissing:     {claim: "is not in the input, though pods are bound to it", finding: " ({found} missing in all)"},
	NodeTakesNoPods: {claim: "status.allocatable has no pods, so the node takes none"},
	KeptByApply:     {claim: "the manifest lacks this field, but it stays: kubectl apply removes only what an earlier apply set"},
}
