# `make test` needs only Go. The other targets say what else they need.

MODULES := . conformance examples/controller bench/peers bench/peers/karpenter
# The latest release.
BASE ?= f26f84e
COUNT ?= 3
FUZZTIME ?= 1m
NEWEST_KUBERNETES := v0.37.2

.PHONY: test race vet lint conformance newest bench fuzz apidiff

# The library, its commands, and the answers recorded from the real servers.
test:
	go test ./...
	cd conformance && go test .

# The tests that run readers beside a writer. Needs a C compiler.
race:
	go test -race -run 'Readers|SafeToShare' ./selector ./fit ./nodepool

vet:
	for module in $(MODULES); do (cd $$module && go vet ./...) || exit; done
	GOARCH=386 go vet ./...

# Needs golangci-lint 2.
lint:
	for module in $(MODULES); do (cd $$module && golangci-lint run) || exit; done

# Fresh cases against a live control plane, and the example controller on one.
conformance:
	@test -n "$$KUBEBUILDER_ASSETS" || { echo "Set KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver and kube-scheduler." >&2; exit 1; }
	cd conformance && go test -count 1 -timeout 0 ./live
	cd examples/controller && go test -count 1 ./...

# The library with the newest Kubernetes modules. go.mod keeps asking for the oldest.
newest:
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && cp go.mod go.sum "$$folder" && \
	export GOFLAGS="-modfile=$$folder/go.mod -mod=mod" && \
	go get k8s.io/api@$(NEWEST_KUBERNETES) k8s.io/apimachinery@$(NEWEST_KUBERNETES) && go test ./...

# kubematch beside its peers, on one thread.
bench:
	results=$$(mktemp) && trap 'rm "$$results"' EXIT && \
	for module in bench/peers bench/peers/karpenter; do \
		(cd $$module && go test -run '^$$' -bench . -cpu 1 -count $(COUNT) -timeout 0) >>"$$results" || { cat "$$results"; exit 1; }; \
	done && go run ./bench/internal/ratios <"$$results"

fuzz:
	for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$package || exit; \
		done; \
	done

# Compares the exported API with that of the commit BASE, and fails on an incompatible change.
apidiff:
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && module=$$(go list -m) && \
	go -C tools build -o "$$folder/apidiff" golang.org/x/exp/cmd/apidiff && \
	git archive --prefix=base/ -o "$$folder/base.tar" "$(BASE)" && tar -xf "$$folder/base.tar" -C "$$folder" && \
	(cd "$$folder/base" && ../apidiff -m -w ../base.api $$module) && \
	"$$folder/apidiff" -m "$$folder/base.api" $$module >"$$folder/changes" && cat "$$folder/changes" && \
	! grep -q '^Incompatible' "$$folder/changes"
