// Package device matches ResourceClaims to devices, as kube-scheduler does for dynamic resource
// allocation, and says why when it cannot. Compiled values are immutable, safe to share, and keep no
// reference into the objects that they were made from.
//
// [Compile] compiles one CEL selector, and [Selector.Matches] tests a device against it.
//
// [Allocate] finds devices on a node for the claims of one pod. It follows DeviceClasses, counts,
// allocationMode All, alternatives, constraints, admin access, partitions with shared counters, shared
// capacity and device taints, each if the release has it. The [Result] has the allocation that the scheduler
// would choose. If there is none, it names the request that fails, and counts the devices that each rule left.
//
// To ask about many nodes, compile the classes, claims and pools once, and ask one [Allocator] about each node.
//
// The search stops after [MaxSteps] steps, and the verdict is then Unknown. It is also Unknown if a selector
// calls a CEL function that this package lacks.
//
// Only programs that import this package link CEL. Package fit/dra applies it to whole pods in a cluster.
package device
