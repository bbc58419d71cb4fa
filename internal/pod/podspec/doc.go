// Package podspec reads the parts of a pod that several rules share.
package podspec
