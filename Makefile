# Programs that are not Debian's are installed here, one folder each.
export MUSTER_TOOLS ?= $(HOME)/.cache/muster/tools
LINT := $(MUSTER_TOOLS)/lint/bin

.PHONY: build test lint demo bench faults docs dist

build:
	CGO_ENABLED=0 go build -o bin/muster ./cmd/muster

# Many tests build the binary themselves, and go's cache would not see it change.
# The longest package goes first, so that it does not end the run alone.
test:
	@test/setup.sh test
	go test -count=1 $(TESTFLAGS) -timeout 60m ./test/e2e ./...

# The cache names files by path, so one shared with a checkout that has since
# been removed reports findings that their nolint comments would have silenced.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/.lint-cache
lint:
	@test/setup.sh lint
	$(LINT)/golangci-lint run
	go vet ./...
	test/upgrade/apidiff.sh
	$(LINT)/ruff check --no-cache .
	$(LINT)/mypy --cache-dir=/dev/null provision/ansible/*.py provision/ansible/accelerate/ssh.py
	$(LINT)/mypy --cache-dir=/dev/null --strict --allow-subclassing-any provision/ansible/accelerate/muster_accelerate

demo:
	@test/setup.sh demo
	@go run ./test/demo

bench:
	@test/setup.sh bench
	go run ./test/bench $(BENCHFLAGS)

faults:
	@test/setup.sh demo
	go test ./test/faults -count=1 -v -timeout 60m -kills=200 -playbook-kills=48

docs:
	UPDATE=1 go test ./cmd/muster ./inventory/discover -run 'CommandsPage|ProviderTable'

dist:
	@test/setup.sh dist
	systemd/packaging/dist.sh dist $(PLATFORMS)
