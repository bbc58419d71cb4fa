package reason

// Codes for resource claims against devices. Object is the claim, or its template, and Field is a
// path in it. Unless a code says otherwise, Subject is the request, Want is how many devices it
// needs, and Found is how many each rule left on the node.
const (
	// NoDeviceMatches: too few devices pass the class, the selector or the capacity at Field.
	NoDeviceMatches Code = "NoDeviceMatches"
	// DeviceTainted: too many of the devices that match have a taint that is not tolerated.
	DeviceTainted Code = "DeviceTainted"
	// DevicesInUse: other claims hold the devices that match, or their capacity or shared counters.
	DevicesInUse Code = "DevicesInUse"
	// DeviceConstraint: no choice of devices meets the constraint at Field.
	DeviceConstraint Code = "DeviceConstraint"
	// DevicesConflict: enough devices are free, but they share counters, or earlier requests need them.
	DevicesConflict Code = "DevicesConflict"
	// DevicePoolUnusable: a pool of the node is incomplete or invalid. Found names it and says how.
	DevicePoolUnusable Code = "DevicePoolUnusable"
	// DeviceClassMissing: no DeviceClass is named Want.
	DeviceClassMissing Code = "DeviceClassMissing"
	// DeviceSelectorError: the selector Want, of a claim or a class, fails with the error Found.
	DeviceSelectorError Code = "DeviceSelectorError"
	// AllocationError: the scheduler gives up on the claim, with the error Found.
	AllocationError Code = "AllocationError"
	// ResourceClaimUnusable: the claim or template Subject, which the pod names at Field, is in the
	// state Want: missing, being deleted, another pod's, or reserved for as many pods as it can be.
	ResourceClaimUnusable Code = "ResourceClaimUnusable"
	// ResourceClaimElsewhere: the claim Subject, which the pod names at Field, is allocated already,
	// and the node cannot use its devices, which are Found.
	ResourceClaimElsewhere Code = "ResourceClaimElsewhere"
)

var devicePhrases = map[Code]phrase{
	NoDeviceMatches:        {claim: "request {subject} needs {want}, and too few match", finding: ": {found}", private: true},
	DeviceTainted:          {claim: "request {subject} needs {want}, and does not tolerate a taint", finding: ": {found}", private: true},
	DevicesInUse:           {claim: "request {subject} needs {want}, and too few are free", finding: ": {found}", private: true},
	DeviceConstraint:       {claim: "request {subject} needs {want}, and no choice meets the claim's constraint", finding: ": {found}", private: true},
	DevicesConflict:        {claim: "request {subject} needs {want}, and those that are free exclude each other or go to earlier requests", finding: ": {found}", private: true},
	DevicePoolUnusable:     {claim: "a pool of devices is incomplete or invalid", finding: ": {found}", private: true},
	DeviceClassMissing:     {claim: "request {subject} needs the DeviceClass {want}, which does not exist"},
	DeviceSelectorError:    {claim: "request {subject} cannot evaluate the selector {want}", finding: ": {found}", private: true},
	AllocationError:        {claim: "the scheduler cannot allocate the claim on any node", finding: ": {found}", private: true},
	ResourceClaimUnusable:  {claim: "{subject} is {want}"},
	ResourceClaimElsewhere: {claim: "{subject} is allocated to devices that the node cannot use", finding: ": {found}", private: true},
}
