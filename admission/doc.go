// Package admission takes a new object through the API server's chain, in the server's order, and
// returns it as stored or the server's refusal.
//
// A pod goes through its namespace's lifecycle, the server's defaults, LimitRanger, Priority, the
// default tolerations, RuntimeClass, the merging of label keys, validation and ResourceQuota. A claim
// gets the default storage class, and goes through validation, LimitRanger and ResourceQuota. Any
// other object is counted against quotas.
//
// Defaults and validation cover what bears on placement: names, labels, resources, ports, resource
// claims and the scheduling fields. They leave out images, probes, mounts and the like.
//
// Some steps cannot be taken without the cluster: Pod Security, webhooks and admission policies.
// [Chain.NotChecked] names those that could apply to an object, so an object is certain to be
// admitted only if there is no error and that list is empty.
//
// [Chain.Fixes] says what would get a refused pod admitted.
//
// A [Chain] is immutable and safe to share. No call changes its arguments or keeps a reference into them.
package admission
