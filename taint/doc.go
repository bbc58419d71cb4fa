// Package taint parses, edits and validates taints, and matches tolerations against them.
//
// No function changes its arguments, and a nil list is an empty one. Matching gives the answers of the
// scheduler and of the taint eviction controller. It does not validate its input, and does not allocate.
//
// Each effect of a taint has its own function. [Untolerated] says whether a pod may be scheduled (NoSchedule
// and NoExecute). [Penalty] says how much the scheduler avoids the node (PreferNoSchedule). [EvictAfter] and
// [EvictAt] say how long a running pod may stay (NoExecute). [Matching] and [AllUntolerated] look at taints
// of any effect.
//
// The answers are those of Kubernetes 1.34. For another release, pass the result of [OptionFor].
package taint
