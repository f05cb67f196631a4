# Every target installs the programs that it needs into .tools/.
.DEFAULT_GOAL := help
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
MAKEFLAGS += --no-print-directory

ifeq ($(shell command -v go),)
$(error go is missing: install Go 1.26 or later)
endif

# The same settings everywhere, so that all targets share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

# Property tests draw the same cases in every run, unless given another seed.
export RAPID_SEED ?= 1

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS = -s -w -X github.com/poolbudget/poolbudget/internal/version.Version=$(VERSION)
ARCH := $(shell go env GOARCH)
INSTALL := hack/tools.sh >/dev/null
PACK := go run ./hack/image
PACKAGES ?= $(shell go list ./... | grep -v -e /test/e2e -e /test/starved -e /test/mutants)
TEST_FLAGS = -count=1 $(if $(RUN),-run '$(value RUN)') $(if $(V),-v)

# Through the environment, so that the manager which the tests build has it too.
RACE_DETECTOR = CGO_ENABLED=1 GOFLAGS='$(GOFLAGS) -race' GORACE=halt_on_error=1

# The groups of programs that each kind of test needs: see hack/tools.sh.
TEST_TOOLS := kubernetes etcd helm postgresql-18 postgresql-15 pgbouncer-1.18 pgbouncer-1.24 prometheus hikari java node-postgres sqlalchemy django knex-prisma rails
NODE_TOOLS := runtime kubernetes etcd helm postgresql-18
E2E_TOOLS := $(NODE_TOOLS) prometheus

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@echo
	@echo '  RUN=regexp and PACKAGES=./... select tests, and V=1 shows their logs.'
	@echo '  RACE=1 runs test under the race detector, which needs a C compiler.'
	@echo '  KUBERNETES_VERSION=1.30 and HELM_VERSION=3 select other versions.'

.PHONY: demo
demo: node-tools ## Show the main job on a real node and PostgreSQL (root); KEEP=1 leaves them up
	@echo 'Building the images. The first build takes some minutes.'
	@$(MAKE) --silent node-images
	@hack/demo/run.sh

.PHONY: test
test: ## Run the unit and integration tests, as any user
	@$(INSTALL) $(TEST_TOOLS)
	$(if $(RACE),$(RACE_DETECTOR) )go test $(TEST_FLAGS) -parallel 8 -timeout 20m $(PACKAGES)

# A test builds the plugin's archive where there is no network, so "plugin" fetches its modules first.
.PHONY: e2e
e2e: node-tools node-images .run/images/released.tar plugin ## Run the end-to-end tests on a real node (root)
	@$(INSTALL) $(E2E_TOOLS)
	go test $(TEST_FLAGS) -v -parallel 4 -timeout 25m -exec "'$(CURDIR)/hack/cluster.sh' run" ./test/e2e

DURATION ?= 15m

.PHONY: soak
soak: node-tools node-images ## Deploy, scale and kill the operator at random for DURATION=15m; SEED=n repeats a run (root)
	go test -count=1 -v -timeout 0 -exec "'$(CURDIR)/hack/cluster.sh' run" ./test/e2e/soak -duration '$(DURATION)' $(if $(SEED),-seed '$(SEED)')

LOAD ?= 30
CPUS ?= 0,1
STARVED = taskset --cpu-list '$(CPUS)' go test -count=1 -v -timeout 20m

.PHONY: starved starved-deploys starved-failover
starved: starved-deploys starved-failover ## Race deploys and kill the operator beside LOAD=30 busy threads, on CPUS=0,1 (root)

starved-deploys:
	@$(INSTALL) kubernetes etcd helm
	$(STARVED) -run RacingDeploys ./test/starved -load '$(LOAD)'

starved-failover: node-tools node-images
	$(STARVED) -run KilledTwice -exec "'$(CURDIR)/hack/cluster.sh' run" ./test/starved -load '$(LOAD)'

BENCH = go test -run '^$$' -timeout 30m

.PHONY: model model-mutants
model: ## Check the guarantees for a million steps of a model cluster; SEED=n starts elsewhere
	go test -count=1 -v ./test/model -run Guarantees -steps 1000000 -seed $(or $(SEED),1)

model-mutants: ## Break the rules one at a time, and expect the model to notice each
	go test -count=1 -v -timeout 0 -run '/$(value RUN)' ./test/mutants

.PHONY: bench bench-operator bench-code bench-rollouts bench-company bench-pooler bench-learning bench-recommend
bench: bench-operator bench-code bench-rollouts bench-company bench-pooler bench-learning bench-recommend ## Print the figures of docs/benchmarks.md, and keep them in dist/bench (root)

bench-operator:
	@$(INSTALL) kubernetes etcd helm postgresql-18
	$(BENCH) -benchtime 1x -bench 'Latency|Claims|Memory|PoolSize' ./test/bench

bench-code:
	$(BENCH) -p 1 -bench 'Decisions|Command' ./internal/leader ./internal/cli

bench-rollouts: node-tools node-images
	$(BENCH) -benchtime 1x -bench Rollouts -exec "'$(CURDIR)/hack/cluster.sh' run" ./test/bench

bench-company: node-tools node-images
	$(BENCH) -benchtime 1x -bench Company -exec "'$(CURDIR)/hack/cluster.sh' run" ./test/bench

bench-pooler: node-tools node-images
	$(BENCH) -benchtime 1x -bench Shares -exec "'$(CURDIR)/hack/cluster.sh' run" ./test/bench

bench-learning:
	@$(INSTALL) postgresql-18 hikari java node-postgres sqlalchemy
	$(BENCH) -benchtime 1x -bench Learning ./test/clients -interval 5s $(if $(SEED),-seed '$(SEED)')

bench-recommend: node-tools node-images
	$(BENCH) -benchtime 1x -bench Recommend -exec "'$(CURDIR)/hack/cluster.sh' run" ./test/bench

.PHONY: lint
lint: ## Run the linters, and check that generated files are current
	hack/generate.sh --check
	go mod tidy -diff
	"$$(hack/tools.sh shellcheck)/bin/shellcheck" --external-sources .ci/run $$(find hack -name '*.sh')
	"$$(hack/tools.sh helm)/bin/helm" lint --strict --quiet --kube-version 1.30.0 charts/poolbudget
	"$$(hack/tools.sh helm)/bin/helm" lint --strict --quiet --kube-version 1.30.0 charts/pgbouncer --values hack/demo/manifests/pgbouncer-values.yaml
	hack/lint-clients.sh
	go tool -modfile=hack/tools/lint/go.mod golangci-lint run

.PHONY: generate
generate: ## Write the deep copies, config/ and the chart's generated files
	hack/generate.sh

.PHONY: image
image: manager-$(ARCH) ## Write dist/image.tar, which loads as poolbudget:dev
	$(PACK) -name poolbudget:dev -entrypoint /manager -output dist/image.tar $(ARCH)=bin/manager-$(ARCH)

.PHONY: push
push: ## Push amd64 and arm64 images as IMAGE=registry/name:tag
	$(if $(IMAGE),,$(error say where to push: make push IMAGE=registry.example/poolbudget:v1))
	@$(MAKE) manager-amd64 manager-arm64
	$(PACK) -name '$(IMAGE)' -entrypoint /manager -push amd64=bin/manager-amd64 arm64=bin/manager-arm64

.PHONY: clean
clean: ## Remove what was built, but not .tools/
	[ ! -e .run/cluster/pid ] || hack/cluster.sh down
	rm -rf bin dist .run

.PHONY: manager-amd64 manager-arm64
manager-amd64 manager-arm64: manager-%:
	GOOS=linux GOARCH=$* go build -ldflags '$(LDFLAGS)' -o bin/$@/manager ./cmd/manager

.PHONY: node-tools
node-tools:
	@$(INSTALL) $(NODE_TOOLS)

# The local cluster loads dist/image.tar and all of .run/images/ when it starts.
.PHONY: node-images test-images
node-images: image test-images
test-images: .run/images/app.tar .run/images/busybox.tar .run/images/pgbouncer.tar

.run/images/app.tar: $(wildcard test/app/*.go) go.mod
	go build -ldflags '-s -w' -o bin/app/app ./test/app
	$(PACK) -name app:test -entrypoint /app -output $@ $(ARCH)=bin/app

# The release that the end-to-end tests upgrade from: 0.1.0.
RELEASED := 473e3a6

.run/images/released.tar: hack/released.sh Makefile
	hack/released.sh $(RELEASED) .run/released
	$(PACK) -name poolbudget:released -entrypoint /manager -output $@ $(ARCH)=.run/released/bin

.run/images/busybox.tar: hack/tools.sh
	@$(INSTALL) busybox
	$(PACK) -name busybox:test -entrypoint 'sleep infinity' -output $@ $(ARCH)=.tools/busybox/root

.run/images/pgbouncer.tar: hack/tools.sh
	@$(INSTALL) busybox pgbouncer-1.24
	$(PACK) -name pgbouncer:1.24 -entrypoint pgbouncer -output $@ $(ARCH)=.tools/busybox/root $(ARCH)=.tools/pgbouncer-1.24/root

include hack/dist.mk
