// Package kubematch answers Kubernetes' placement questions without a cluster. Is this pod admitted,
// and with which resources? Which nodes take it? If none, which machine should be bought? If nothing
// works, why, and what is the smallest change that would?
//
// This package holds no code. Import the one that has your question:
//
//   - [github.com/kubematch/kubematch/selector]: does this selector match, overlap or imply that
//     one? Which of a million objects match it?
//   - [github.com/kubematch/kubematch/taint]: is this taint tolerated, and when is the pod evicted?
//   - [github.com/kubematch/kubematch/limits]: what do LimitRanges and quotas do to this pod, and
//     what does it request in total?
//   - [github.com/kubematch/kubematch/affinity]: does this node meet the pod's rules?
//   - [github.com/kubematch/kubematch/fit]: which existing nodes take the pod, which is best, and
//     what would preemption do?
//   - [github.com/kubematch/kubematch/instancetype]: which machine types match, and which is
//     cheapest?
//   - [github.com/kubematch/kubematch/nodepool]: what would Karpenter's NodePools buy for these
//     pods, and which nodes could go?
//   - [github.com/kubematch/kubematch/reason]: the reasons and fixes that all of them return.
//
// # Guarantees
//
// The answers are those of Kubernetes 1.34 and Karpenter 1.14, but for the few differences that
// docs/conformance.md lists. An answer that leaves something out, such as volumes, says so.
//
// No function changes its arguments or keeps a reference into them, so objects may come from an
// informer's cache. There are no globals, logs, clocks or random choices: equal inputs give equal
// results in equal order. Nil and zero values do not panic.
//
// Compiled values are immutable and safe to share. The only mutable types are selector.Index,
// selector.ReverseIndex and fit.Cluster, and they are safe for concurrent use.
package kubematch
