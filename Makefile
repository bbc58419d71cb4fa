# `make test` needs only Go. The other targets say what else they need.

PEERS := bench/peers bench/peers/karpenter bench/peers/kubernetes
MODULES := . conformance examples/controller tools $(PEERS)
# The latest release.
BASE ?= 615513f
BENCHTIME ?= 500ms
FUZZTIME ?= 1m
NEWEST := k8s.io/api@v0.38.0 k8s.io/apimachinery@v0.38.0 github.com/google/cel-go@v0.29.2

# Karpenter and the newest Kubernetes modules need a newer Go than the library. The go command fetches it.
NEWER_GO := GOTOOLCHAIN=go1.27.3 CGO_ENABLED=0
ENV_bench/peers/karpenter := $(NEWER_GO)
ENV_bench/peers/kubernetes := CGO_ENABLED=0
# $(call each,MODULES,COMMAND) runs the command in each module, up to the first failure.
each = $(foreach module,$(1),(cd $(module) && $(ENV_$(module)) $(2)) &&) true

.PHONY: test race vet lint conformance karpenter scheduler newest bench fuzz apidiff

# The library, its commands, and the answers recorded from the real servers.
test:
	go test ./...
	cd conformance && go test .

# The tests that run readers beside a writer. Only their packages are built. Needs a C compiler.
CONCURRENT := Readers|SafeToShare
race:
	go test -race -run '$(CONCURRENT)' $$(grep -rlE --include '*_test.go' '^func Test.*($(CONCURRENT))' . | xargs -n 1 dirname | sort -u)

vet:
	$(call each,$(MODULES),go vet ./...)
	GOARCH=386 go vet -gcflags 'all=-N -l' ./...

# Needs golangci-lint 2.15, built with Go 1.27.
lint:
	$(call each,$(MODULES),golangci-lint run)

# Fresh cases against a live control plane, and the example controller on one.
conformance:
	@test -n "$$KUBEBUILDER_ASSETS" || { echo "Set KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver and kube-scheduler." >&2; exit 1; }
	cd conformance && go test -count 1 -timeout 0 ./live
	cd examples/controller && go test -count 1 ./...

# Generated input through Karpenter's own code.
karpenter:
	$(call each,bench/peers/karpenter,go test ./...)

# Generated input through kube-scheduler's plugins, the LimitRanger and the device allocator.
scheduler:
	$(call each,bench/peers/kubernetes,go test -timeout 0 ./...)

# The library with the newest Kubernetes modules, and their cel-go. go.mod keeps asking for the oldest.
newest:
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && cp go.mod go.sum "$$folder" && \
	export $(NEWER_GO) GOFLAGS="$$GOFLAGS -modfile=$$folder/go.mod -mod=mod" && \
	go get $(NEWEST) && go test ./...

# kubematch beside its peers, on one thread. Writes the figures of docs/performance.md, and draws docs/speed.svg.
MEASURE := GOGC=100 go test -vet=off -run '^$$' -cpu 1 -benchtime $(BENCHTIME) -timeout 0 -bench
bench:
	{ $(MEASURE) '^Benchmark(Admission|Assembly|Calls|Consolidate|Memory|World)$$' ./bench; \
	$(foreach module,$(PEERS) examples/explain,(cd $(module) && $(ENV_$(module)) $(MEASURE) .);) } | go run ./bench/internal/ratios docs

fuzz:
	for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$package || exit; \
		done; \
	done

# Compares the exported API with that of the commit BASE. Only the breaks that CHANGELOG.md names pass.
apidiff:
	tools/apidiff.sh "$(BASE)"
