// Package affinity compiles one pod's placement rules: its node selector and node affinity
// ([CompileNode]), and its pod affinity, anti-affinity and topology spread ([CompilePod]).
//
// Compiled rules are immutable, safe to share, and keep no reference into the pod. They give the
// scheduler's answers for one node or one other pod. Package fit runs them over a whole cluster.
package affinity
