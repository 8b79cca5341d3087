PARTS += cli
.PHONY: build-cli test-cli lint-cli bench-cli

build-cli: build-preload
	cargo build --release -p tickline-cli

test-cli: build-cli
	cargo test -p tickline-cli

lint-cli:
	cargo fmt -p tickline-cli --check
	cargo clippy -p tickline-cli --all-targets -- -D warnings

bench-cli:
	cargo bench -p tickline --bench walls
