// Package admission says whether the API server would accept an object, and if not, why.
//
// A [Chain] stands for one server, with the objects that configure its admission. It is immutable and safe
// to share. No call changes its arguments or keeps a reference into them.
//
// [Chain.Check] gives the verdict for a new object of any kind, and [Chain.CheckUpdate] for a change to an
// existing one. [Chain.Pod] and [Chain.Claim] return the object with the defaults that the server adds.
//
// A pod goes through the server's default plugins: NamespaceLifecycle, LimitRanger, ServiceAccount, Priority,
// DefaultTolerationSeconds, RuntimeClass, validation, Pod Security and ResourceQuota. Workloads, Services,
// PersistentVolumeClaims, PodDisruptionBudgets and HorizontalPodAutoscalers are validated too. For the classes,
// quotas and volumes around them, the main fields are. An object of any other built-in kind is checked for its
// metadata and for unknown fields, and is counted against quotas.
//
// The chain does not call webhooks or evaluate admission policies. If one of them could get the object, the
// verdict is Unknown and names it, unless it is listed in [Config.Trusted]. The verdict is also Unknown for an
// object that sets a rarely used field which is not checked. [Match] tells which requests a webhook or a
// policy gets.
package admission
