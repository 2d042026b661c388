SHELL := /bin/sh
export PATH := $(CURDIR)/.tools/node/bin:$(CURDIR)/.tools/python/bin:$(PATH)
CODE := --manifest-path plugins/code/Cargo.toml --target-dir target/code
AT_FULL_SIZE = ulimit -n 8192 && MORTISE_STRESS=1 MORTISE_BIN=$(abspath $(or $(MORTISE_BIN),target/release/mortise))
SOAK_SECONDS := 3600
# One more than the cores, since some tests mostly wait.
TEST_THREADS := $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 1)))

.PHONY: help build run dist release-check test stress soak lint bench bench-host bench-ads bench-code accuracy-code benchmarks conformance agents manifests docs
.NOTPARALLEL:

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 16

build: ## Build target/release/mortise
	scripts/setup build
	cargo build --locked --release --package mortise-host

run: build ## Build, and serve from a home in .home
	scripts/run

dist: build ## Pack the binary and the manual into target/dist
	scripts/dist

release-check: ## Install from git and from the archive, and try each (two release builds)
	scripts/release-check

test: ## Run every test
	scripts/setup test
	scripts/build-stock
	RUST_TEST_THREADS=$(TEST_THREADS) cargo test --locked --no-fail-fast
	cargo test --locked --workspace --exclude 'mortise-host*' --exclude mortise-tests
	cargo test --locked $(CODE)

stress: $(if $(MORTISE_BIN),,build) ## Run the load and failure tests at full size, on MORTISE_BIN or the release build
	scripts/setup test
	$(AT_FULL_SIZE) timeout --foreground 45m \
		cargo test --locked --test e2e -- --test-threads=1 --nocapture production::stress production::replicas mcp::streams

soak: $(if $(MORTISE_BIN),,build) ## Run greedy tenants of every kind beside a quiet one, on both databases at once, for SOAK_SECONDS or an hour
	scripts/setup test
	$(AT_FULL_SIZE) SOAK_SECONDS=$(SOAK_SECONDS) \
		cargo test --locked --test e2e -- --test-threads=2 --nocapture production::stress::soak

lint: ## Run the formatters' checks, the linters and the type checkers
	scripts/setup test
	scripts/lint

bench: bench-host bench-ads bench-code ## Run every benchmark, on a machine that is doing nothing else

bench-host: benchmarks ## Measure the host beside other servers. ONLY picks from: sessions others stdio start scale paths apis upstreams databases users
	target/release/examples/bench-host $(ONLY)

bench-ads: benchmarks ## Time the waste report and the portfolio on large accounts. ONLY picks from: waste portfolio
	target/release/examples/bench-ads $(ONLY)

bench-code: $(if $(MORTISE_BIN),,build) ## Time ts_get_references beside ts-morph
	scripts/setup test
	node tests/code/bench.mjs $(or $(MORTISE_BIN),target/release/mortise)

accuracy-code: $(if $(MORTISE_BIN),,build) ## Score the code tools against the compiler and knip. ONLY picks from: tuned held-out knip
	scripts/setup test
	node tests/code/accuracy.mjs $(or $(MORTISE_BIN),target/release/mortise) target/corpora $(ONLY)

benchmarks:
	scripts/setup bench
	cargo build --locked --release --bins --example bench-host --example bench-ads

conformance: ## Run the official MCP conformance suite. ONLY picks from: host proxy client
	scripts/setup test
	cargo build --locked --bins --example conformance
	@target/debug/examples/conformance $(ONLY)

agents: ## Have Claude Code, Codex and Gemini CLI list the tools, with no network but loopback (Linux)
	scripts/setup test
	npm install --prefix .tools/agents --no-audit --no-fund @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
	scripts/build-stock
	cargo test --locked --no-run
	unshare --map-root-user --net sh -c 'ip link set lo up && cargo test --offline --test e2e -- --ignored mcp::agents'

manifests: ## Rewrite the stock plugins' manifest.json files, and schemas/manifest.json
	UPDATE=1 cargo test --locked manifests

docs: ## Rewrite the manual's tables of commands, settings, error codes and metrics
	UPDATE=1 cargo test --locked manual::reference
