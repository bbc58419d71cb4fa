// Package karpenter compares kubematch with Karpenter's own code on generated input: its tests
// compare the answers, and its benchmarks the time.
package karpenter
