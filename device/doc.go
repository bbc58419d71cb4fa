// Package device matches resource claims to devices, as kube-scheduler does for dynamic resource
// allocation, and says why when it cannot.
//
// [Compile] compiles one CEL selector, and [Selector.Matches] tests a device against it.
// [Allocate] finds devices on a node for the claims of a pod. It covers classes, counts and
// allocationMode All, alternatives, constraints, admin access, partitions with shared counters,
// shared capacity and device taints, each as far as the release has it. The [Result] has the
// allocation that the scheduler would choose, or the request that fails and how many devices each
// rule left.
//
// For many nodes, compile the classes, claims and pools once, and ask one [Allocator] about each
// node. Compiled values are immutable, safe to share, and keep no reference to their source.
//
// The search is bounded by steps, not by a clock. Past the bound, or at a CEL function that this
// package lacks, the verdict is Unknown.
//
// This is the only package of the library that links CEL. Package fit/dra plugs it into a cluster.
package device
