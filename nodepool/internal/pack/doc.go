// Package pack plans the machines for many pods.
package pack
