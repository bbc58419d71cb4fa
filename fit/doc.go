// Package fit checks pods against existing nodes, with the answers of kube-scheduler.
//
// A [Cluster] is an index of the objects that the scheduler watches, usually fed from informers. [New]
// makes one for a release of Kubernetes and the scheduler's profiles. It says which nodes take a pod
// ([Cluster.Check]), why the others do not ([Cluster.Explain]), which is best ([Cluster.Rank]), how many
// copies fit ([Cluster.Replicas]), what preemption would do ([Cluster.Preempt]) and what change would help
// ([Cluster.Fixes]). For a what-if, change a [Cluster.Clone].
//
// Pods are expected as the API server stores them. Pass a submitted pod, or one made from a template,
// through package admission first. A pod without a namespace is taken to be in "default". A pod that the
// cluster holds, by its namespace and name, is never an obstacle to itself.
//
// Whatever an answer could not check, it names: see [Result.Verdict]. Resource claims are checked only
// with the extension of package dra.
package fit
