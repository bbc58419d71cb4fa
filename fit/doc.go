// Package fit checks pods against existing nodes, with the answers of kube-scheduler.
//
// A [Cluster] is an index of the objects that the scheduler watches, usually fed from informers. [New]
// makes one for a release of Kubernetes and the scheduler's profiles. It says which nodes take a pod
// ([Cluster.Check]), why the others do not ([Cluster.Explain]), which is best ([Cluster.Rank]), how many
// copies fit ([Cluster.Replicas]), what preemption would do ([Cluster.Preempt]) and what change would help
// ([Cluster.Fixes]). For a what-if, change a [Cluster.Clone].
//
// A limit without a request is read as a request, as the API server stores it. For the other defaults of a
// submitted pod, or of one made from a template, pass it through package admission first. A pod without a namespace is taken to be in "default". A pod that the
// cluster holds, by its namespace and name, is never an obstacle to itself.
//
// Whatever an answer could not check, it names: see [Result.Verdict]. Resource claims are checked only
// with the extension of package dra.
package fit
