PARTS += preload
.PHONY: build-preload test-preload lint-preload bench-preload

# The preload has its own panic handler, so it is built apart from the workspace.
PRELOAD_MANIFEST := --manifest-path bindings/preload/Cargo.toml
PRELOAD_FLAGS := $(PRELOAD_MANIFEST) --release --target-dir target/preload

# The copy is put in place by a rename, since running programs may have the old one mapped.
build-preload:
	cargo build $(PRELOAD_FLAGS)
	@mkdir -p target/release
	@cd target && cp preload/release/libtickline_preload.so release/.preload.$$$$ \
		&& mv release/.preload.$$$$ release/libtickline_preload.so

lint-preload:
	cargo fmt $(PRELOAD_MANIFEST) --check
	cargo clippy $(PRELOAD_FLAGS) -- -D warnings
