// Package admission says whether the API server would take an object, and if not, why.
//
// [Chain.Check] gives the verdict for a new object of any kind, and [Chain.CheckUpdate] for a change to
// a stored one. [Chain.Pod] and [Chain.Claim] also return the object with what the server adds to it.
//
// A pod goes through the server's default plugins in the server's order: NamespaceLifecycle,
// LimitRanger, ServiceAccount, Priority, the default tolerations, RuntimeClass, validation, Pod Security
// and ResourceQuota. Workloads, Services, claims, PodDisruptionBudgets and autoscalers are validated in
// full. The classes, quotas and volumes around them have their main fields checked. An object of any
// other built-in kind is checked for its metadata and for unknown fields, and is counted against quotas.
//
// The chain calls no webhook and evaluates no admission policy. If one could get the object, the verdict
// is Unknown and names it, unless [Config.Trusted] does. The same goes for a rare field that no rule here
// has looked at. [Match] tells which requests a webhook or a policy gets.
//
// A [Chain] is immutable and safe to share. No call changes its arguments or keeps a reference into them.
package admission
