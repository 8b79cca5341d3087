PARTS += cli
.PHONY: build-cli test-cli lint-cli bench-cli stress-cli
STRESS += stress-cli

build-cli: build-preload
	cargo build --release -p tickline-cli

# Those two cover the whole workspace.
test-cli: test-rust
lint-cli: lint-core

stress-cli:
	FUZZ_SCALE=50 cargo test $(TESTED) --test command broken_source

bench-cli: build-cli .tools/programs/ready
	cargo bench -p tickline --bench walls
	.tools/programs/bin/python benches/cli/run.py
