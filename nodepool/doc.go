// Package nodepool chooses the machines to buy for pods, by the rules of Karpenter's NodePools.
//
// [Planner.Place] gives Karpenter's answer for one pod: the pool, and the types that could serve.
// [Planner.Pack] plans the cheapest machines that it can find for many. Both say why a pod is left
// out. A [Planner] is immutable and safe to share, and nothing here changes its arguments.
//
// The package does not import Karpenter: [From] converts its objects.
package nodepool
