// Package simulate tells what a change does to a cluster: whether a rollout, a drain or an upgrade finishes,
// and if not, why, and what would help.
//
// A [World] is made of a cluster's objects and of manifests. It is immutable and safe to share, and keeps no
// reference into what it was given. [World.Apply], [World.Drain], [World.Upgrade] and [World.Lose] run the
// controllers until they have nothing left to do. Each new pod passes through the API server's admission, the
// scheduler with its preemption, and Karpenter's NodePools. The [Outcome] says how the change ends, and has the
// World after it. [World.Review] answers for all workloads at once.
//
// What the cluster already shows counts for more than what this package would work out. If a template's pods
// crash, its new pods crash too, and a new pod gets the sidecars that a running one has. Otherwise a new
// container is assumed to start, and its image, ConfigMaps and Secrets to exist. There is no clock, so a pod of
// the cluster that is not ready stays so. With [Config.DryRun], the real API server decides about admission.
//
// Equal inputs give equal outcomes. If the ending depends on chance, or on something that was not checked, the
// verdict is [reason.Unknown] and says why.
//
// The time that a change takes grows with the number of pods that it moves. A call stops when its context is
// done, and fails beyond the limits that start with [MaxReplicas].
package simulate
