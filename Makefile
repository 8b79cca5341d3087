# Each file in make/ adds a part, with its own build-, test-, lint- and bench- targets.
# Every target installs the tools that it needs, under .tools/ and node_modules/.

.DEFAULT_GOAL := build
# Tests that watch other processes, and benchmarks, want the machine to themselves.
.NOTPARALLEL:
.DELETE_ON_ERROR:

VENV := .tools/venv
PARTS := core
include $(filter-out make/core.mk,$(sort $(wildcard make/*.mk))) make/core.mk

.PHONY: build test lint bench stress clean
build: $(PARTS:%=build-%)
test: $(PARTS:%=test-%)
lint: $(PARTS:%=lint-%)
bench: $(PARTS:%=bench-%)
# The long forms of tests that `make test` runs briefly.
stress: $(STRESS)

clean:
	rm -rf target build dist .tools node_modules
