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
	cargo build --release -p order-book -p tickline-cli

test-recording: build-recording $(RECORDING_TOOLS)/pytest
	$(RECORDING_TOOLS)/pytest -q tests/recording

lint-recording: $(RECORDING_TOOLS)/pytest
	cargo clippy -p tickline --no-default-features --features recording --lib --test recording --bench recording -- -D warnings
	$(RECORDING_TOOLS)/ruff check tests/recording
	$(RECORDING_TOOLS)/ruff format --check tests/recording

bench-recording:
	cargo bench -p tickline --bench recording
