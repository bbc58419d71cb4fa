// Package fit checks pods against existing nodes, with the answers of kube-scheduler.
//
// A [Cluster] is an index of the objects that the scheduler watches. It is safe for concurrent use. Make one
// with [New], and keep it up to date with [Cluster.Set], or from informers with [Cluster.Follow]. Then ask it:
//
//   - which nodes take a pod ([Cluster.Check]), and why the others do not ([Cluster.Explain]);
//   - which node is best ([Cluster.Best], [Cluster.Rank]);
//   - how many replicas fit ([Cluster.Replicas]), or whether a group of pods does ([Cluster.CheckGang]);
//   - which pods it would preempt ([Cluster.Preempt]), and what change would let it fit ([Cluster.Fixes]).
//
// To try out a change, make it in a [Cluster.Clone].
//
// A limit without a request is read as the request too, as the API server stores it. For the server's other
// defaults, pass a new pod through package admission first. A pod without a namespace is in "default". A pod
// that the cluster already holds, by its namespace and name, does not count against itself.
//
// An answer names whatever it could not check: see [Result.Verdict]. ResourceClaims are checked only with the
// extension of package dra.
package fit
