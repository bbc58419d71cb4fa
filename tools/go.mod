// The tools that check kubematch. They stand apart so that they lift no version for its users.
module github.com/kubematch/kubematch/tools

go 1.24.0

tool golang.org/x/exp/cmd/apidiff

require sigs.k8s.io/yaml v1.6.0

require (
	go.yaml.in/yaml/v2 v2.4.2 // indirect
	golang.org/x/exp v0.0.0-20250819193227-8b4c13bb791b // indirect
	golang.org/x/mod v0.27.0 // indirect
	golang.org/x/sync v0.16.0 // indirect
	golang.org/x/tools v0.36.0 // indirect
)
