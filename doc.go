// Package kubematch is a library of Kubernetes matching primitives. They are pure functions that give the
// answers of the real components, as data, and say why when the answer is no.
//
// This package holds no code. Each primitive is useful alone:
//
//   - [github.com/kubematch/kubematch/selector]: does this selector match, overlap or imply that
//     one? Which of a million objects match it?
//   - [github.com/kubematch/kubematch/taint]: is this taint tolerated, and when is the pod evicted?
//   - [github.com/kubematch/kubematch/limits]: what do LimitRanges and quotas do to this pod, and
//     what does it request in total?
//   - [github.com/kubematch/kubematch/affinity]: does this node meet the pod's rules?
//   - [github.com/kubematch/kubematch/instancetype]: which machine types match, and which is
//     cheapest?
//   - [github.com/kubematch/kubematch/volume]: which volume or class would serve this claim?
//   - [github.com/kubematch/kubematch/device]: which devices would serve this resource claim?
//
// The whole answers stand on them:
//
//   - [github.com/kubematch/kubematch/admission]: would the API server create this object?
//   - [github.com/kubematch/kubematch/fit]: which existing nodes take the pod, which is best, and
//     what would preemption do?
//   - [github.com/kubematch/kubematch/nodepool]: what would Karpenter's NodePools buy for these
//     pods, and which nodes could go?
//   - [github.com/kubematch/kubematch/simulate]: will this rollout or drain finish?
//
// [github.com/kubematch/kubematch/reason] has the verdicts, reasons and fixes that they return, and
// [github.com/kubematch/kubematch/release] names the Kubernetes to answer for.
//
// # Guarantees
//
// The answers are those of Kubernetes 1.34 to 1.37 and Karpenter 1.15, but for the differences that
// docs/conformance.md lists. A call that takes no release answers for 1.34. A verdict that hangs on
// something unchecked is Unknown, and names it.
//
// No function changes its arguments, so objects may come from an informer's cache. The library has no
// global settings, writes no log and reads no clock. Equal inputs give equal results in equal order.
// Nil and zero values do not panic.
//
// Compiled values are immutable and safe to share. The only mutable types are selector.Index,
// selector.ReverseIndex, selector.Join and fit.Cluster. They are safe for concurrent use, and keep no
// reference into the objects that they are given.
package kubematch
