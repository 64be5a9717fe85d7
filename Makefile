# Everything that these targets install or build goes into bin/. `make help` lists them.

CONTROLLER_GEN_VERSION    := v0.20.1
GOLANGCI_LINT_VERSION     := 2.12.2
NEWEST_CONTROLLER_RUNTIME := v0.25.3
OLDEST_KUBERNETES         := 1.30.3

CONTROLLER_GEN ?= bin/controller-gen-$(CONTROLLER_GEN_VERSION)/controller-gen
GOLANGCI_LINT  ?= bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint

LIBRARY := ./backoff ./conditions ./finalizer ./ownership/... ./predicates ./reconcile
# Suites that build on the library. -short leaves out the slowest tests of these, and nothing of the library.
ON_TOP  := ./reconcile/reconciletest ./internal/test/faults ./internal/test/floor

ALL_MODULES := $(patsubst %/go.mod,%,$(shell find . \( -name bin -o -name testdata -o -name .git \) -prune -o -name go.mod -print | sort))
# Flux's libraries need the newest controller-runtime, and hack/kube would compile all of Kubernetes: of that, only the
# formatting and go.mod are checked.
FLOOR_MODULES  := $(filter-out ./internal/test/bench ./hack/kube,$(ALL_MODULES))
NEWEST_MODULES := $(filter-out ./reconcile/reconcilelint ./hack/kube,$(ALL_MODULES))

# Most of a first run goes into compiling the dependencies, so the checks share two compilations: FLOOR, with the race
# detector, and NEWEST, without. Each is quicker with no debug information, no inlining and a lazier garbage
# collector. GOFLAGS also reaches the programs that tests build. `make test RACE=` is for machines without a C compiler.
RACE   ?= -race
QUICK  := $(shell go env GOFLAGS) '-gcflags=all=-dwarf=false -l' -gcflags=std=-dwarf=false
PLAIN  := GOGC=400 GOFLAGS="$(strip $(QUICK))"
FLOOR   = GOGC=400 GOFLAGS="$(strip $(QUICK) $(RACE))"
NEWEST := $(PLAIN) GOWORK="$(CURDIR)/bin/newest.work"

# Tests mostly wait for servers, so more of them run at once than a small machine has cores.
GO_TEST := RECONCILEKIT_REQUIRE_CLUSTER=1 go test -vet=off -count=1 -p=3 -parallel=8 -timeout=20m
ASSETS  := KUBEBUILDER_ASSETS="$(CURDIR)/bin/programs"

# $(call each,MODULES,COMMAND) runs COMMAND in every module, and fails at the end if it failed in any.
each = @failed=; for module in $(1); do echo "$@: $$module"; (cd $$module && $(2)) || failed=1; done; [ -z "$$failed" ]

.PHONY: help
help:
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: demo cluster demo-programs programs
demo: demo-programs ## Run a distributed Locust test through the operator, on a local control plane
	@$(ASSETS) bin/demo -operator bin/locust-operator

cluster: demo-programs ## Leave the demo's cluster and operator running, for kubectl
	@$(ASSETS) bin/demo -operator bin/locust-operator -stay

# The demo needs no C compiler. After `make test`, `make demo RACE=-race` spares a second compilation.
demo-programs: RACE =
demo-programs: programs
	@echo "Building the operator and the demo"
	@$(FLOOR) hack/go-build.sh -o bin/locust-operator ./examples/locust
	@$(FLOOR) hack/go-build.sh -o bin/demo ./hack/demo

programs: ## Install etcd, the Kubernetes servers, kubectl, Locust and Valkey in bin/programs
	@hack/install-programs.sh

.PHONY: test test-long test-slow test-newest test-oldest test-kube-1.37 fuzz
test: programs bin/newest.work ## Run all but the long and the slow tests on a real control plane, most with the race detector
	@echo "Compiling and testing. The first time, nothing is printed for a few minutes."
	$(call each,$(FLOOR_MODULES),$(ASSETS) $(FLOOR) $(GO_TEST) -short $(TESTFLAGS) $$($(FLOOR) go list ./... | grep -v /examples/))
	@echo "test: the examples, the benchmark and the heap, without the race detector"
	@$(ASSETS) $(NEWEST) $(GO_TEST) $(TESTFLAGS) ./examples/... ./internal/test/bench/...
	@$(ASSETS) $(NEWEST) $(GO_TEST) -run=TestHeap $(TESTFLAGS) ./internal/test/faults

test-long: programs ## Run the long tests, which `test` leaves out, with the race detector
	$(ASSETS) $(FLOOR) $(GO_TEST) $(TESTFLAGS) $(ON_TOP)
	cd reconcile/reconcilelint && $(FLOOR) $(GO_TEST) $(TESTFLAGS) ./...

test-slow: programs ## Run the tests named TestSlow..., which skip unless RECONCILEKIT_SLOW=1
	$(call each,$(FLOOR_MODULES),$(ASSETS) $(PLAIN) RECONCILEKIT_SLOW=1 $(GO_TEST) -timeout=2h -run='^TestSlow' $(TESTFLAGS) ./...)

# Each run of the library's tests covers one more combination: `test` has the oldest controller-runtime, test-newest has
# the newest with read-your-writes on, and test-oldest has it with that off.
test-newest: programs bin/newest.work ## Test on the newest controller-runtime, the library with read-your-writes on
	@$(NEWEST) go list -m sigs.k8s.io/controller-runtime
	@echo "Read-your-writes is off"
	@$(ASSETS) $(NEWEST) RECONCILEKIT_READ_YOUR_WRITES= $(GO_TEST) -short $(TESTFLAGS) $(ON_TOP)
	@echo "Read-your-writes is on"
	@$(ASSETS) $(NEWEST) RECONCILEKIT_READ_YOUR_WRITES=1 $(GO_TEST) $(TESTFLAGS) $(LIBRARY)

# A folder with etcd, kube-apiserver and kube-controller-manager.
OLDEST_ASSETS ?= bin/kube-oldest-$(OLDEST_KUBERNETES)/bin

test-oldest: $(OLDEST_ASSETS) bin/newest.work ## Test the library on Kubernetes 1.30, with the newest controller-runtime
	@$(OLDEST_ASSETS)/kube-apiserver --version
	@KUBEBUILDER_ASSETS="$(abspath $(OLDEST_ASSETS))" $(NEWEST) RECONCILEKIT_READ_YOUR_WRITES= $(GO_TEST) $(TESTFLAGS) $(LIBRARY)

bin/kube-oldest-%/bin:
	hack/install-oldest-kube.sh $* "$(CURDIR)/$(@D)"

FUZZTIME ?= 1m

fuzz: ## Run every Fuzz function of the root module for FUZZTIME, a minute by default
	@$(PLAIN) hack/fuzz.sh $(FUZZTIME) ./...

test-kube-1.37: ## Test the library on Kubernetes 1.37, built from source
	@hack/build-kube.sh bin/kube-source
	KUBEBUILDER_ASSETS="$(CURDIR)/bin/kube-source" $(FLOOR) $(GO_TEST) $(TESTFLAGS) $(LIBRARY) $(ON_TOP)

LOCUST_VERSIONS ?= 2.43.1 2.43.3

.PHONY: test-locusts
test-locusts: programs ## Run the Locust operator's tests, the slow ones too, on each of LOCUST_VERSIONS
	@for version in $(LOCUST_VERSIONS); do echo "Locust $$version"; hack/install-programs.sh locust $$version && \
		$(ASSETS) $(PLAIN) RECONCILEKIT_SLOW=1 LOCUST_PROGRAM="$(CURDIR)/bin/locust-$$version/bin/locust" \
		$(GO_TEST) $(TESTFLAGS) ./examples/locust || exit; done

# A workspace raises every module in it to the newest versions and leaves their go.mod alone. It is made under another
# name, so that an interrupted run cannot leave half of one under this.
bin/newest.work: $(NEWEST_MODULES:%=%/go.mod) Makefile
	@mkdir -p bin && rm -f bin/next.work
	@export GOWORK="$(CURDIR)/bin/next.work" && go work init && go work use $(NEWEST_MODULES:%="$(CURDIR)/%") && \
		go work edit -replace sigs.k8s.io/controller-runtime=sigs.k8s.io/controller-runtime@$(NEWEST_CONTROLLER_RUNTIME)
	@mv bin/next.work $@

.PHONY: generate verify
generate: $(CONTROLLER_GEN) ## Regenerate CRDs, RBAC and deep-copy code
	$(CONTROLLER_GEN) object crd paths=./internal/test/testapi/... output:crd:dir=internal/test/testapi/crd
	$(CONTROLLER_GEN) $(call generators,locust) crd:allowDangerousTypes=true,generateEmbeddedObjectMeta=true
	$(CONTROLLER_GEN) $(call generators,cfp) crd
	$(CONTROLLER_GEN) $(call generators,valkey) crd

generators = paths=./examples/$(1)/... object rbac:roleName=$(1)-operator \
	output:crd:dir=examples/$(1)/config/crd/bases output:rbac:dir=examples/$(1)/config/rbac

verify: ## Check that generated files and every go.mod are current
	@hack/verify-generated.sh examples internal/test/testapi
	$(call each,$(ALL_MODULES),go mod tidy -diff)

.PHONY: lint golangci-lint vet reconcilelint
lint: golangci-lint reconcilelint ## Run golangci-lint, which includes the checks of go vet, and reconcilelint

# Both analyse every dependency too, so they take all modules in one run, and on one set of versions.
golangci-lint: $(GOLANGCI_LINT) bin/newest.work
	$(NEWEST) $(GOLANGCI_LINT) run $(NEWEST_MODULES:%=%/...)
	cd reconcile/reconcilelint && $(PLAIN) "$(abspath $(GOLANGCI_LINT))" run --config "$(CURDIR)/.golangci.yml" ./...
	cd hack/kube && "$(abspath $(GOLANGCI_LINT))" fmt --config "$(CURDIR)/.golangci.yml" --diff

vet: bin/newest.work
	$(NEWEST) go vet $(NEWEST_MODULES:%=%/...)
	$(PLAIN) go vet -C reconcile/reconcilelint ./...

reconcilelint:
	$(PLAIN) go build -C reconcile/reconcilelint -o "$(CURDIR)/bin/reconcilelint" ./cmd/reconcilelint
	$(FLOOR) bin/reconcilelint ./...

.PHONY: test-plugin
test-plugin: $(GOLANGCI_LINT) ## Build golangci-lint with reconcilelint as a module plugin, and test that build
	$(PLAIN) GOLANGCI_LINT="$(abspath $(GOLANGCI_LINT))" GOLANGCI_LINT_VERSION=$(GOLANGCI_LINT_VERSION) \
		go test -C reconcile/reconcilelint -vet=off -count=1 -timeout=30m -run=TestCustomBuild $(TESTFLAGS)

bin/controller-gen-%/controller-gen:
	$(PLAIN) GOBIN="$(CURDIR)/$(@D)" go install sigs.k8s.io/controller-tools/cmd/controller-gen@$*

bin/golangci-lint-%/bin/golangci-lint:
	hack/install-golangci-lint.sh $* "$(CURDIR)/bin/golangci-lint-$*"

PROMTOOL ?= bin/promtool/promtool

.PHONY: check-alerts
check-alerts: $(PROMTOOL) ## Check and test the alert rules in docs/ with promtool
	$(PROMTOOL) check rules docs/alerts.yaml
	$(PROMTOOL) test rules docs/alerts_test.yaml

bin/promtool/promtool:
	hack/install-promtool.sh "$(CURDIR)/$(@D)"

.PHONY: bench
bench: programs ## Compare requests, latency, CPU and memory with other ways to write an operator; BENCHFLAGS=-h lists options
	cd internal/test/bench && $(ASSETS) go run . $(BENCHFLAGS)
	$(if $(BENCHFLAGS),,cd internal/test/bench && $(ASSETS) go test -run='^$$' -bench=. -benchtime=5x)

KUBEBUILDER ?= bin/kubebuilder-v4.16.0/kubebuilder
APIDIFF     ?= bin/apidiff-v0.0.0-20260410095643-746e56fc9e2f/apidiff
ACTIONLINT  ?= bin/actionlint-1.7.12/bin/actionlint

.PHONY: test-adoption apidiff api-baseline actionlint
test-adoption: programs bin/newest.work $(KUBEBUILDER) $(CONTROLLER_GEN) ## Adopt the library in a new Kubebuilder project, and upgrade it in place
	$(ASSETS) $(NEWEST) KUBEBUILDER="$(abspath $(KUBEBUILDER))" CONTROLLER_GEN="$(abspath $(CONTROLLER_GEN))" \
		ADOPTION_MODULE_CACHE="$(CURDIR)/bin/adoption/mod" go test -vet=off -count=1 -v -timeout=30m $(TESTFLAGS) ./hack/adoption

apidiff: $(APIDIFF) ## Check the exported API against hack/apidiff/_baseline
	@$(FLOOR) hack/apidiff/check.sh "$(abspath $(APIDIFF))"

api-baseline: $(APIDIFF) ## Record the exported API as the baseline
	@$(FLOOR) hack/apidiff/check.sh "$(abspath $(APIDIFF))" --record

actionlint: $(ACTIONLINT) ## Check the GitHub Actions workflows
	$(ACTIONLINT) .github/workflows/*.yaml

bin/kubebuilder-%/kubebuilder:
	$(PLAIN) GOBIN="$(CURDIR)/$(@D)" go install sigs.k8s.io/kubebuilder/v4@$*

bin/apidiff-%/apidiff:
	$(PLAIN) GOBIN="$(CURDIR)/$(@D)" go install golang.org/x/exp/cmd/apidiff@$*

bin/actionlint-%/bin/actionlint:
	hack/install-actionlint.sh $* "$(CURDIR)/bin/actionlint-$*"
