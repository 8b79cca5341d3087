# Recording in the core, the order-book example, and the page that `tickline trace view` writes.
PARTS += recording
.PHONY: build-recording test-recording lint-recording bench-recording

# Other people's MCAP and CBOR readers, and a driver for Debian's Chromium.
RECORDING_TOOLS := .tools/recording/bin

$(RECORDING_TOOLS)/pytest: tests/recording/requirements.txt
	python3 -m venv .tools/recording
	$(RECORDING_TOOLS)/pip install --quiet -r $<
	@touch $@

build-recording: build-cli build/examples/order-book/order_book
	cargo build --release -p order-book

test-recording: build-recording build/tests/abi/test_recording $(RECORDING_TOOLS)/pytest
	cargo test -p tickline --test recording
	cargo test -p tickline-cli --test command trace::
	build/tests/abi/test_recording
	$(RECORDING_TOOLS)/pytest -q tests/recording

lint-recording: $(RECORDING_TOOLS)/pytest
	cargo fmt -p tickline -p order-book --check
	cargo clippy -p order-book -- -D warnings
	cargo clippy -p tickline --no-default-features --features recording --lib --test recording --bench recording -- -D warnings
	$(RECORDING_TOOLS)/ruff check tests/recording
	$(RECORDING_TOOLS)/ruff format --check tests/recording

bench-recording:
	cargo bench -p tickline --bench recording
