# The core, the C ABI, and the tests that cross languages.
.PHONY: build-core test-core test-rust across-programs test-across lint-core bench-core stress-core header demo

CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
C_WARNINGS := -Wall -Wextra -Wpedantic -Werror
LINK_TICKLINE := -Ltarget/release -ltickline -Wl,-rpath,$(CURDIR)/target/release -pthread
PRINT_HEADER := cargo run --quiet -p tickline-header
# Always built together: another choice of packages would compile the core again, with other features.
TESTED := -p tickline-model -p tickline -p tickline-cli -p tickline-tests
C_TEST_PROGRAMS := $(patsubst %.c,build/%,$(wildcard \
	tests/abi/test_*.c tests/conformance/runners/*.c tests/sharing/programs/*.c \
	tests/sharing/stress/*.c tests/sharing/stress/scenario/*.c))

build-core:
	cargo build --release -p tickline-ffi
	@ln -sf libtickline.so target/release/libtickline.so.1

header:
	$(PRINT_HEADER) > include/tickline.h

build/%: %.c include/tickline.h tests/abi/check.h | build-core
	@mkdir -p $(@D)
	$(CC) -std=c99 -D_GNU_SOURCE $(CFLAGS) $(C_WARNINGS) -Iinclude -Itests/abi $< -o $@ $(LINK_TICKLINE)

build/%: %.cpp include/tickline.h include/tickline.hpp | build-core
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(CXXFLAGS) $(C_WARNINGS) -Iinclude $< -o $@ $(LINK_TICKLINE)

# Prints the merged log alone, which is the same on every run, unless the test fails.
DEMO_NEEDS := build-preload build-python build-node build/examples/lease/engine
demo:
	@$(MAKE) --no-print-directory $(DEMO_NEEDS) >&2
	@node --test-reporter=spec --test-reporter-destination=stderr examples/lease/lease.test.mjs

test-core: test-rust test-across demo

test-rust: build-preload
	TICKLINE_PRELOAD=$(CURDIR)/target/release/libtickline_preload.so \
		cargo test $(TESTED)

across-programs: build-core build-preload build-python build-node $(C_TEST_PROGRAMS)
	cargo test --quiet --no-run $(TESTED)

test-across: across-programs
	$(VENV)/bin/python -m pytest -q tests/abi tests/conformance tests/sharing

STRESS += stress-core
stress-core: build/tests/abi/test_random_calls
	$< 30000
	FUZZ_SCALE=50 cargo test $(TESTED) --test fuzz

lint-core:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	cargo clippy -p tickline --no-default-features -- -D warnings
	$(PRINT_HEADER) | diff -u include/tickline.h -
	$(CC) -std=c99 $(C_WARNINGS) -fsyntax-only -x c include/tickline.h
	$(CXX) -std=c++17 $(C_WARNINGS) -fsyntax-only -x c++ include/tickline.h

bench-core: build/benches/c/timers build/benches/c/calls
	build/benches/c/timers
	build/benches/c/calls
	cargo bench -p tickline --bench tasks --bench shared_step --bench shared_growth
