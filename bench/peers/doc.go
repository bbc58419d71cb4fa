// Package peers benchmarks kubematch beside the libraries that people use for the same work.
//
// Each benchmark has the sub-benchmarks "peer" and "kubematch". They run on the same seeded input,
// after a check that both give the same answer.
package peers
