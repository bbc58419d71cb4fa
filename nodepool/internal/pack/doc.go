// Package pack plans the machines for many pods. Its terms are:
//
//   - A market is a zone, a capacity type and, for reserved capacity, one reservation.
//   - A placeholder is a node of the simulation that stands for nodes which could be bought.
//   - A site is the placeholder for one group in one combination of domains, such as a zone. It stays empty.
//   - Its overflow is a second node with the same domains and no room, which holds the pods that went there.
//   - A pin is a requirement that holds a pod to the domain which the simulation gave it.
//   - A mark ties a pod to a counter on each machine, which keeps a host port or a rule by hostname.
//   - A move is one pod bound in the simulation.
//   - An item is pods that wait for machines, in equal pieces. The pods of a piece must share a node.
//
// A call makes one or more attempts. In each, the simulation chooses nodes and domains, the buyer chooses
// machines, and the verifier checks the two together:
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
// what might help, and the plan that places most wins (retry.go). Pods that are left at last may get
// machines of unknown type (unknown.go).
package pack
