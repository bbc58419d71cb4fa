// Package disruption finds the nodes that Karpenter would remove: those that have drifted from their
// pool, and those that consolidation can do without.
//
// Consolidation plans one round, in a private copy of the cluster:
//
//  1. Each node is judged alone, as Karpenter judges a candidate (statenode.go). Candidates are sorted
//     by price over disruption cost, which is 1 for the node and an eviction cost for each pod to move.
//  2. Pods that are pending, or on a node that is leaving, reserve room on the existing nodes.
//  3. Empty nodes go.
//  4. Each other candidate is drained on paper (simulation.go): its pods, the largest first, go to the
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
