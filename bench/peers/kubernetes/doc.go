// Package kubernetes compares kubematch with Kubernetes' own code, run in process: kube-scheduler's
// plugins, the LimitRanger, and the allocator of devices. Its tests check on generated input that
// the answers agree, and its benchmarks time both sides. It is a module of its own, so that nobody
// else links k8s.io/kubernetes.
package kubernetes
