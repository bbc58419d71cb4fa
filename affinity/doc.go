// Package affinity compiles one pod's placement rules into values that give the scheduler's answers.
// They are immutable, safe to share, and keep no reference into the pod. No function changes its
// arguments, or panics on a nil or invalid one.
//
// [CompileNode] reads the node selector and the node affinity, and the result says whether one node meets
// them. [CompilePod] reads pod affinity, anti-affinity and topology spread, and the result says whether they
// select one other pod. Package fit applies both to a whole cluster.
//
// [CompileDaemon] says on which nodes a DaemonSet runs, and [Lint] finds rules that no cluster can meet.
package affinity
