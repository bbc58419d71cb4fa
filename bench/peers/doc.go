// Package peers benchmarks kubematch beside the libraries that people use for the same work:
// apimachinery, client-go and component-helpers. Both sides of a row get the same objects, and must give
// the same answers before they are timed.
package peers
