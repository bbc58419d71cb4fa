// Package affinity compiles one pod's placement rules into immutable values that give the
// scheduler's answers. They are safe to share, and keep no reference into the pod. Nothing here
// changes its arguments, or panics on a nil or invalid one.
//
// [CompileNode] covers the node selector and node affinity, and answers for one node. [CompilePod]
// covers pod affinity, anti-affinity and topology spread, and answers for one other pod. Package fit
// runs both over a whole cluster. [CompileDaemon] says which nodes a DaemonSet is for, and
// [Lint] finds rules that no cluster can satisfy.
package affinity
