// Package taint parses, edits and validates taints, and matches tolerations against them.
//
// Its functions are pure: none changes its arguments, and a nil list is an empty one. Matching
// gives the verdicts of the scheduler and the eviction controller, does not validate, and does not
// allocate.
//
// Each effect has its question. [Untolerated] says whether a pod may be scheduled (NoSchedule and
// NoExecute), [Penalty] how much the scheduler dislikes the node (PreferNoSchedule), and
// [EvictAfter] and [EvictAt] how long a running pod may stay (NoExecute). [Matching] and [AllUntolerated]
// take taints of any effect.
//
// Answers are those of Kubernetes 1.34, unless [OptionFor] names another release.
package taint
