// Package simulate tells what a change does to a cluster: whether a rollout, a drain or an upgrade finishes,
// and if not, why, and what would help.
//
// A [World] is made of a cluster's objects, dumped or written. It is immutable and safe to share, and
// keeps no reference into what it was given. [World.Apply], [World.Drain], [World.Upgrade] and [World.Lose]
// run the controllers until nothing moves, and return an [Outcome] with the World after. Each pod passes
// through the API server's admission, the scheduler with its preemption, and Karpenter's pools.
// [World.Review] answers for every workload at once.
//
// What the cluster shows counts for more than the model. A template whose pods crash gets more pods that
// crash, and a new pod has the sidecars of the running one. Otherwise a new container is taken to start, and
// its image, ConfigMaps and Secrets to exist. There is no clock, so a dumped pod that is not ready stays so.
//
// Equal inputs give equal outcomes. If the ending depends on chance, or on something that was not checked, it
// is [reason.Unknown] and names that.
//
// A change costs in proportion to the pods that it moves. Every call ends, and stops when its context
// does. See [MaxReplicas] for the limits.
package simulate
