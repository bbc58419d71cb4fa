package reason

// Codes for a claim against one volume, which is Object.
const (
	// VolumeMismatch: the claim asks for Want as its Subject, such as its size, and the volume has Found.
	VolumeMismatch Code = "VolumeMismatch"
	// VolumeUnavailable: the volume is not free to be bound. Found says why.
	VolumeUnavailable Code = "VolumeUnavailable"
)

// Codes for a claim, named by Subject, that keeps its pod off every node.
const (
	// ClaimMissing: the claim does not exist.
	ClaimMissing Code = "ClaimMissing"
	// ClaimUnusable: the claim is lost, is being deleted, or belongs to another pod, as Found says.
	ClaimUnusable Code = "ClaimUnusable"
	// ClaimUnbound: the claim is not bound, and does not wait for a pod. Found says what it waits for.
	ClaimUnbound Code = "ClaimUnbound"
	// StorageClassMissing: the claim names the StorageClass Want, which does not exist.
	StorageClassMissing Code = "StorageClassMissing"
	// NoDefaultStorageClass: the claim names no class, and none is the default.
	NoDefaultStorageClass Code = "NoDefaultStorageClass"
	// VolumeMissing: the claim is bound to the volume Want, which does not exist.
	VolumeMissing Code = "VolumeMissing"
	// ClaimInUse: the claim is ReadWriteOncePod, and the pod Object uses it.
	ClaimInUse Code = "ClaimInUse"
	// ClaimNeedsScheduler: the claim's class Want waits for the scheduler, which nodeName bypasses.
	ClaimNeedsScheduler Code = "ClaimNeedsScheduler"
)

// Codes for a pod's volumes against one node. Subject is the claim, and Source the volume or the
// class that sets the rule, unless the code says otherwise.
const (
	// VolumeNodeConflict: the volume's node affinity is Want, and the node has the labels Found.
	VolumeNodeConflict Code = "VolumeNodeConflict"
	// VolumeZoneConflict: the volume has the zone and region labels Want, and the node has Found.
	VolumeZoneConflict Code = "VolumeZoneConflict"
	// NoVolumeToBind: no free volume suits the claim on the node, and its class provisions none.
	NoVolumeToBind Code = "NoVolumeToBind"
	// ClassTopologyConflict: the class provisions only where Want holds, and the node has Found.
	ClassTopologyConflict Code = "ClassTopologyConflict"
	// ClaimOnOtherNode: the claim's volume is being provisioned for the node Found.
	ClaimOnOtherNode Code = "ClaimOnOtherNode"
	// InsufficientStorage: the claim requests Want, and the most that the node can get is Found.
	InsufficientStorage Code = "InsufficientStorage"
	// TooManyVolumes: the pod needs Want more volumes of the driver Subject, and Found are in use.
	TooManyVolumes Code = "TooManyVolumes"
	// DriverMissing: the CSI driver Subject is not installed on the node.
	DriverMissing Code = "DriverMissing"
	// DiskConflict: the pod Object on the node mounts the same disk as the inline volume Subject.
	DiskConflict Code = "DiskConflict"
)

var volumePhrases = map[Code]phrase{
	VolumeMismatch:    {claim: "{object} lacks the {subject} {want}", finding: ": it has {found}"},
	VolumeUnavailable: {claim: "{object} is not available", finding: ": it is {found}"},

	ClaimMissing:          {claim: "the claim {subject} does not exist"},
	ClaimUnusable:         {claim: "the claim {subject} cannot be used", finding: ": it {found}"},
	ClaimUnbound:          {claim: "the claim {subject} is not bound", finding: ": it waits for {found}"},
	StorageClassMissing:   {claim: "the claim {subject} names the storage class {want}, which does not exist"},
	NoDefaultStorageClass: {claim: "the claim {subject} names no storage class, and none is the default"},
	VolumeMissing:         {claim: "the claim {subject} is bound to the volume {want}, which does not exist"},
	ClaimInUse:            {claim: "the ReadWriteOncePod claim {subject} is in use", finding: " by {object}", private: true},
	ClaimNeedsScheduler:   {claim: "the claim {subject} never binds: its class {want} is WaitForFirstConsumer, and nodeName skips the scheduler"},

	VolumeNodeConflict:    {claim: "the claim {subject} needs a node with {want}", finding: ", but found {found}", private: true, foreign: true, withoutWant: "the node cannot reach the volume of the claim {subject}"},
	VolumeZoneConflict:    {claim: "the claim {subject} has its volume in {want}", finding: ", but the node is in {found}", private: true, foreign: true, withoutWant: "the claim {subject} has its volume in another zone"},
	NoVolumeToBind:        {claim: "no free volume on the node suits the claim {subject}, and its class provisions none"},
	ClassTopologyConflict: {claim: "the claim {subject} can be provisioned only for {want}", finding: ", but found {found}", private: true, foreign: true, withoutWant: "the claim {subject} cannot be provisioned for the node"},
	ClaimOnOtherNode:      {claim: "the claim {subject} is being provisioned for another node", finding: ", {found}", private: true},
	InsufficientStorage:   {claim: "not enough storage for the claim {subject}: needs {want}", finding: ", {found} free", private: true},
	TooManyVolumes:        {claim: "too many volumes of {subject} for the node: needs {want} more", finding: ", with {found} in use", private: true},
	DriverMissing:         {claim: "the CSI driver {subject} is not installed on the node"},
	DiskConflict:          {claim: "the disk of the volume {subject} is in use on the node", finding: " by {object}", private: true},
}
