// Package nodepool chooses the machines to buy and to remove, by the rules of Karpenter 1.16.
//
// [New] compiles NodePools and a catalog into a [Planner]. [Planner.Place] gives Karpenter's answer for
// one pod, and [Planner.Fixes] says what would help if that is no. [Planner.Pack] plans the cheapest
// machines that it can find for many pods. [Planner.Consolidate] and [Planner.Drift] find the nodes that
// can or must go. [Validate] and [Lint] check a pool alone.
//
// A Planner is immutable and safe to share. Nothing here changes its arguments, and equal inputs give
// equal results. The package does not import Karpenter: [From] converts its objects.
//
// # Choosing a pool
//
// An attempt requires the pod's nodeSelector, its first required term and its preferred term of highest weight
// together. It tries the pools by falling weight, and of equal ones first the name that sorts last. After
// a failure it gives up one thing: a required term while more than one is left, then a preference, then
// PreferNoSchedule taints. Last, it tries the earlier required terms without preferences.
//
// A pool has a type for an attempt if all of these hold. The reasons for a failure are in brackets.
//
//   - The pool is not static, and neither it nor its node class is being deleted or not ready
//     (PoolStatic, PoolDeleting, PoolNotReady).
//   - The pod tolerates its taints. Startup taints do not count (TaintNotTolerated).
//   - The requirements of the pool, the pod and its volumes hold together (Contradiction, LabelNotInPool,
//     NoTypeMatches, NotOffered).
//   - No daemon holds one of the pod's host ports (HostPortTaken), or has anti-affinity with it by
//     hostname (RepelledByPod, PodAntiAffinityConflict).
//   - The pod and the daemons fit in allocatable, the number of pods included (NoTypeLargeEnough).
//   - One available offering meets zone and capacity type together. A reservation needs a free slot, and
//     a placement that reservations can serve is tied to them (SoldOut).
//   - The scheduler's other rules, such as its extensions, accept the new node.
//   - The node would lie in no domain that is down (DomainDown).
//   - The type's capacity is within what is left of the pool's limits (OverPoolLimit).
//   - The 600 cheapest types that are left meet minValues (TooFewValues).
//
// # The labels of a new node
//
// The offering decides zone and capacity type. The type decides each label that any type in the catalog
// has. Any other label that the pool mentions takes a value that suits both pool and pod. If no type has
// an architecture, an OS or a region, any value passes, and NotChecked says so. The hostname is unlike
// any that a pod could name. All other labels are absent.
//
// # Daemons
//
// A daemon takes room on each type on which it could run, in any of the pool's zones. The running pods of
// a DaemonSet have lost its node affinity. If only they are known, it counts on the types that share a
// label that sets its nodes apart from those that it avoids. If it avoids none, it counts everywhere.
//
// # Volumes
//
// A new node must suit the node affinity and zone labels of each bound volume, and the allowedTopologies
// of a class that waits for its first consumer. Of several terms, the first that works wins. No node is
// bought for a claim that is lost, is being deleted or waits for something else, nor for a local volume.
// A claim, volume or class that was not given is named in NotChecked, or refuses the pod if its kind is
// complete. Attach limits hold on existing nodes. A new node has none, as with Karpenter's AWS provider.
package nodepool
