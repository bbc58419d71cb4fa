// Package limits answers for a pod's resources as the API server does: defaults, totals, QoS, and
// admission by LimitRanges and ResourceQuotas.
//
// Its functions are pure. They change no argument, their results share no memory with the
// arguments, and equal inputs give equal results. Verdicts and messages are those of Kubernetes
// 1.34, rounding included, except that amounts of 2^63 and more are compared exactly where the
// server wraps around. Amounts beyond 1e300 saturate.
//
// The server admits a pod in five steps: its own defaults, the defaults of the ranges, validation,
// the bounds of the ranges, and quota. [Admit] takes the first four and [CheckQuota] the last. A
// refusal is a [*Refusal], which is the server's error together with typed violations. [Trace] says
// where each value came from, and [Repair] and [Fix] say what to change. [Lint] finds faults in the
// ranges themselves.
//
// Ranges may be given as written or as stored. The server takes ranges and quotas in an arbitrary
// order, and this package in the order given. Those of another namespace than the pod's are
// skipped; an empty namespace, on either side, matches any.
package limits
