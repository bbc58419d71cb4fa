// Package pack plans the machines for many pods. One attempt has five steps:
//
//  1. Group. Pods that no rule can tell apart are handled together (podgroup.go), and the groups are
//     related by the rules that select them (topology.go).
//  2. Simulate. On a clone of the cluster, the scheduler's own filters put pods on existing nodes, those
//     with the fewest choices first. They also give each pod that is subject to affinity or spread its
//     zone or other domain, with placeholders for the nodes that are not chosen yet (simulation.go,
//     placeholder.go). Once the moves of replicas repeat, only the last round is checked (cycle.go).
//  3. Buy. The other pods become one bin-packing problem for each pool, over its offerings. Host ports
//     and rules by hostname become counters on each bin (item.go, batch.go, buy.go, package binpack).
//  4. Keep the limits. If the cheapest machines go over a limit, the packer tries again with a price on
//     the scarce resource. Pods that are left go to their next pool, and last into spare room. If some
//     are left even so, the pods that have no other pool are served first, each group with the same
//     share of its replicas (ration.go).
//  5. Verify. The bindings are replayed with the real claims, and a pod that is refused now loses its
//     place (verify.go).
//
// Preferences about other pods count as required. An attempt that leaves such a pod out is made again
// with one preference fewer for it. One that leaves out any other pod is made again if its outcome shows
// what might help, and the plan that places most wins (retry.go).
package pack
