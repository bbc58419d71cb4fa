// Package karpenter holds benchmarks of kubematch beside Karpenter's own code.
package karpenter
