// Package simulate tells what a change does to a cluster: whether a rollout or a drain finishes, and
// if not, why, and what would help.
//
// A [World] is made of a cluster's objects, dumped or written. It is immutable and safe to share, and
// keeps no reference into what it was given. [World.Apply], [World.Drain] and [World.Lose] run the
// controllers until nothing moves, and return an [Outcome] with the World after. Each pod passes
// through the API server's admission, the scheduler with its preemption, and Karpenter's pools.
// [World.Review] answers for every workload at once.
//
// There is no clock: a new pod is ready as soon as it has a node, and a deleted one is gone at once. A
// dumped pod that is not ready stays so. Ties go by name, so equal inputs give equal outcomes. Where
// the ending hangs on something that was not checked, it is [reason.Unknown] and names that.
//
// A change costs in proportion to the pods that it moves. Every call ends, and stops when its context
// does. See [MaxReplicas] for the limits.
package simulate
