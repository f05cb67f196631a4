# Release files. Each platform but the host's takes some minutes to compile.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: plugin
plugin: ## Build bin/kubectl-poolbudget for this machine
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/kubectl-poolbudget
	install -m 755 hack/kubectl_complete-poolbudget bin/

.PHONY: dist
dist: ## Write the plugin's archives, the chart and checksums to dist/ (PLATFORMS=os/arch)
	LDFLAGS='$(LDFLAGS)' hack/dist.sh '$(VERSION)' $(PLATFORMS)
