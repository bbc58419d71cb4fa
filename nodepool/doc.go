// Package nodepool chooses the machines to buy and to remove, by the rules of Karpenter 1.16.
//
// [New] compiles NodePools and a catalog into a [Planner]. [Planner.Place] gives Karpenter's answer for
// one pod, and [Planner.Fixes] says what would help if that is no. [Planner.Pack] plans the cheapest
// machines that it can find for many pods. [Planner.Consolidate] and [Planner.Drift] find the nodes that
// could be removed or must be replaced. [Validate] and [Lint] check a pool alone.
//
// A Planner is immutable and safe to share. Nothing here changes its arguments, and equal inputs give
// equal results. The package does not import Karpenter: [From] converts its objects.
//
// # Choosing a pool
//
// The planner first asks for a node that meets the pod's nodeSelector, the first required term of its node
// affinity, and its preferred term of highest weight. It tries the pools from the highest weight down. Of pools
// with equal weight, the name that sorts last comes first.
//
// If no pool has such a node, the planner relaxes one thing and tries again. It moves on to the next required
// term while there is one, then drops the preferences one by one, and then tolerates PreferNoSchedule taints.
// Last, it tries the earlier required terms without the preferences.
//
// A pool has an instance type for the pod if all of these hold. The reason codes of a failure are in brackets.
//
//   - The pool is not static, and neither it nor its node class is being deleted or not ready
//     (PoolStatic, PoolDeleting, PoolNotReady).
//   - The pod tolerates its taints. Startup taints do not count (TaintNotTolerated).
//   - The requirements of the pool, the pod and its volumes hold together (Contradiction, LabelNotInPool,
//     NoTypeMatches, NotOffered).
//   - No DaemonSet holds one of the pod's host ports (HostPortTaken), or has anti-affinity with it by
//     hostname (RepelledByPod, PodAntiAffinityConflict).
//   - The pod and the DaemonSets fit in allocatable, the number of pods included (NoTypeLargeEnough).
//   - One available offering meets the requirements on both zone and capacity type. A capacity reservation
//     needs a free slot. If reservations can serve the pod, only they are used (SoldOut).
//   - The scheduler's other rules, such as its extensions, accept the new node.
//   - The node would not be in a zone or other domain that is down (DomainDown).
//   - The type's capacity is within what is left of the pool's limits (OverPoolLimit).
//   - The 600 cheapest types that are left meet minValues (TooFewValues).
//
// # The labels of a new node
//
// The offering decides the zone and the capacity type. The instance type decides each label that any type in
// the catalog has. Any other label that the pool mentions takes a value that suits both the pool and the pod.
// If no type has an architecture, an OS or a region, any value is accepted, and NotChecked says so. The
// hostname is a new one, which no pod can ask for. All other labels are absent.
//
// # DaemonSets
//
// A DaemonSet takes room on each type on which it could run, in any of the pool's zones.
//
// The running pods of a DaemonSet do not show its node affinity, because each is pinned to its node. If only
// those pods are known, the planner looks for a label that tells the nodes with such a pod from the nodes
// without one, and counts the DaemonSet on the types with that label. If it runs on all nodes, it counts on
// all types.
//
// # Volumes
//
// A new node must suit the node affinity and zone labels of each bound volume, and the allowedTopologies
// of a StorageClass that waits for its first consumer. Of several terms, the first that works is used. No
// node is bought for a local volume, or for a PersistentVolumeClaim that is lost, is being deleted or waits
// for something other than the scheduler.
//
// A claim, volume or class that was not given is named in NotChecked. If its kind is complete, the pod is
// refused. Attach limits hold on existing nodes. A new node has none, as with Karpenter's AWS provider.
package nodepool
