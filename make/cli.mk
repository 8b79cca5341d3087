PARTS += cli
.PHONY: build-cli test-cli lint-cli bench-cli

build-cli: build-preload
	cargo build --release -p tickline-cli

# Those two cover the whole workspace.
test-cli: test-rust
lint-cli: lint-core

bench-cli:
	cargo bench -p tickline --bench walls
