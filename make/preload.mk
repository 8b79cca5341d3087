# The preload library, and the real programs that it is tested with.
PARTS += preload
.PHONY: build-preload test-preload lint-preload bench-preload

# The preload has its own panic handler, so it is built apart from the workspace.
PRELOAD_MANIFEST := --manifest-path bindings/preload/Cargo.toml
PRELOAD_FLAGS := $(PRELOAD_MANIFEST) --release --target-dir target/preload
# A Python that has no tickline in it, since its programs stand for unmodified ones.
PROGRAM_TOOLS := .tools/programs
PROGRAM_SOURCES := tests/programs benches/cli benches/preload examples/session

$(PROGRAM_TOOLS)/ready: tests/programs/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	npm install --prefix $(@D) --ignore-scripts --loglevel=error jest@30.5.2
	touch $@

# The copy is put in place by a rename, since running programs may have the old one mapped.
build-preload:
	cargo build $(PRELOAD_FLAGS)
	@mkdir -p target/release
	@cd target && cp preload/release/libtickline_preload.so release/.preload.$$$$ \
		&& mv release/.preload.$$$$ release/libtickline_preload.so

test-preload: build-cli build-core build-node $(PROGRAM_TOOLS)/ready
	cargo build --release -p hour-rust
	$(PROGRAM_TOOLS)/bin/python -m pytest -q tests/programs

lint-preload: $(PROGRAM_TOOLS)/ready
	cargo fmt $(PRELOAD_MANIFEST) --check
	cargo clippy $(PRELOAD_FLAGS) -- -D warnings
	$(PROGRAM_TOOLS)/bin/ruff check --quiet $(PROGRAM_SOURCES)
	$(PROGRAM_TOOLS)/bin/ruff format --quiet --check $(PROGRAM_SOURCES)

bench-preload: build-cli
	python3 benches/preload/run.py
