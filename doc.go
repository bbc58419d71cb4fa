// Package kubematch answers Kubernetes' matching questions without a cluster. It gives the answers of the
// real API server, scheduler and Karpenter as data, and says why the answer is no and what would fix it.
//
// This package holds no code, only examples. Each primitive can be used alone:
//
//   - [github.com/kubematch/kubematch/selector]: does this selector match, overlap or imply that
//     one? Which of many objects match it?
//   - [github.com/kubematch/kubematch/taint]: is this taint tolerated, and when is the pod evicted?
//   - [github.com/kubematch/kubematch/limits]: what do LimitRanges and quotas do to this pod, and
//     what does it request in total?
//   - [github.com/kubematch/kubematch/affinity]: does this node meet the pod's rules?
//   - [github.com/kubematch/kubematch/instancetype]: which machine types match, and which is
//     cheapest?
//   - [github.com/kubematch/kubematch/volume]: which volume or class would serve this PersistentVolumeClaim?
//   - [github.com/kubematch/kubematch/device]: which devices would serve this ResourceClaim?
//
// Four larger packages are built on the primitives:
//
//   - [github.com/kubematch/kubematch/admission]: would the API server accept this object?
//   - [github.com/kubematch/kubematch/fit]: which existing nodes take the pod, which is best, and
//     what would preemption do?
//   - [github.com/kubematch/kubematch/nodepool]: what would Karpenter's NodePools buy for these
//     pods, and which nodes could be removed?
//   - [github.com/kubematch/kubematch/simulate]: will this rollout, drain or upgrade finish?
//
// [github.com/kubematch/kubematch/reason] has the verdicts, reasons and fixes that they return, and
// [github.com/kubematch/kubematch/release] names the version of Kubernetes to answer for.
//
// # Guarantees
//
// The answers are those of Kubernetes 1.32 to 1.37 and Karpenter 1.16, except for the differences that
// docs/conformance.md lists. Without a release, a call answers for 1.34, unless the objects show a later
// version. A verdict that depends on something that was not checked is Unknown, and names that thing.
// docs/answers.md says what a verdict covers.
//
// No function changes its arguments, so objects may come from an informer's cache. The library has no
// global settings, writes no log and reads no clock. Equal inputs give equal results in equal order.
// Nil and zero values do not cause a panic.
//
// Compiled values are immutable and safe to share. The only mutable types are selector.Index,
// selector.ReverseIndex, selector.Join and fit.Cluster. They are safe for concurrent use, and keep no
// reference into the objects that they are given.
package kubematch
