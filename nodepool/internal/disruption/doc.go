// Package disruption finds the nodes that Karpenter would remove: those that have drifted from their
// pool, and those that consolidation can do without.
//
// # Which nodes may go
//
// A node is empty if it has no pod to move. DaemonSet pods, mirror pods, finished pods and terminating
// pods are not moved, except the terminating pods of a StatefulSet. The policy WhenEmpty removes only
// empty nodes, and WhenEmptyOrUnderutilized any that saves money. Balanced removes a node with pods if
// the share of the pool's price that is saved is at least half the share of its disruption cost.
//
// That cost is 1, plus 1 + cost/2^27 + priority/2^25 for each pod to move, kept between 0 and 10. A pod's
// cost is its annotation karpenter.sh/disruption-cost, or else its deletion cost.
//
// Of the NodePool budgets that are active at the time, the strictest applies. The default is one of 10%, and an empty
// list sets no bound. A percentage is of the initialized nodes, rounded up. Nodes that are not ready,
// leaving, or not yet initialized after a reboot count against it. Schedules are in UTC. A budget whose
// schedule never comes, such as February 30, is always active. A budget that cannot be read stops consolidation in its pool.
//
// A PodDisruptionBudget keeps a node only while it allows no disruption at all, since evictions wait for
// it. It is not asked about a mirror pod, a pod that tolerates karpenter.sh/disrupted, or, under
// AlwaysAllow, a pod that is not ready. The annotation karpenter.sh/do-not-disrupt keeps a node if it is
// "true", or if on a pod it is a duration that has not passed since the pod started.
//
// # Where pods go
//
// No pod moves to a node that is not ready, not initialized, rebooting, leaving, or within its pool's
// consolidateAfter. A node without conditions counts as ready.
//
// A replacement comes from the pool of highest weight that can hold all the remaining pods on one node,
// within its limits and reservations. Its type must cost less than the nodes that go, even in the most expensive
// zone that is allowed. It is spot if such a type is on sale as spot, unless reserved capacity is on offer too.
//
// # The search
//
// Consolidation plans one round, in a private copy of the cluster:
//
//  1. Each node is judged alone, as Karpenter judges a candidate (statenode.go). The lowest cost
//     of evicting all of a node's pods, times the share of its lifetime that is left, comes first.
//  2. Pods that are pending, or on a node that is leaving, reserve room on the existing nodes.
//  3. Empty nodes go.
//  4. Each other candidate is drained in the copy (simulation.go): its pods, the largest first, go to the
//     first node that the scheduler's filters accept. Nodes that stay anyway come first, then the
//     candidates from the worst to the best. If every pod finds a place, the node goes.
//  5. For the rest, the pods that are left over must fit on one new node that is sure to cost less
//     (replace.go). Each candidate is tried alone, then with 1, 3, 7 and so on of those after it, up to
//     64, for as long as merging saves more than replacing them one by one. The pods that step 4 left
//     over give a bound on each saving, so only the promising groups are drained again.
//
// A node that takes pods stays, so no pod moves twice. Each action is charged to its pool's budgets
// (poolstate.go).
//
// A drained node stays in the copy, empty and closed. So its zone still counts for topology spread, as
// the zones of a pool do in Karpenter. It also stands for a new node when a pod has preferences:
// Karpenter gives one up only if not even a new node would meet it.
package disruption
