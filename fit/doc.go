// Package fit checks pods against existing nodes, with the answers of the default scheduler.
//
// A [Cluster] is an index of nodes, pods and namespaces, usually fed from informers. It says which
// nodes take a pod ([Cluster.Check]), why the others do not ([Cluster.Explain]), which is best
// ([Cluster.Rank]), what preemption would do ([Cluster.Preempt]) and what change would help
// ([Cluster.Fixes]).
//
// Pods are expected as the API server stores them. Pass a submitted pod, or one made from a
// template, through limits.Admit and [ResolvePriority] first. A pod without a namespace is taken to
// be in "default".
//
// Volumes, resource claims, scheduling gates and other schedulers are not modelled. An answer for a
// pod that has them says so: see [Result.NotChecked].
package fit
