# Record and replay in JavaScript and Python. Their code is built with the two packages.
PARTS += replay
.PHONY: build-replay test-replay lint-replay bench-replay

REPLAY_NODE_PACKAGES := .tools/replay/package.json
REPLAY_NODE_TESTS := $(wildcard bindings/node/test/recording/*.test.mjs)
WITH_REPLAY_PACKAGES := NODE_PATH=$(CURDIR)/.tools/replay/node_modules

$(REPLAY_NODE_PACKAGES): tests/replay/node-packages.json
	@mkdir -p $(@D)
	cp $< $@
	npm install --prefix $(@D) --ignore-scripts --loglevel=error

$(VENV)/replay-ready: tests/replay/requirements.txt $(VENV)/ready
	$(VENV)/bin/python $(PIP_INSTALL) -r $<
	touch $@

build-replay: build-node build-python

test-replay: build-replay $(REPLAY_NODE_PACKAGES) $(VENV)/replay-ready $(NEWEST_NODE)
	$(WITH_REPLAY_PACKAGES) node --test $(REPLAY_NODE_TESTS)
	$(WITH_REPLAY_PACKAGES) $(ON_NEWEST_NODE) --test $(REPLAY_NODE_TESTS)
	$(WITH_REPLAY_PACKAGES) $(VENV)/bin/python -m pytest -q tests/replay

# Those two check the whole tree.
lint-replay: lint-node lint-python

bench-replay: build-replay $(REPLAY_NODE_PACKAGES) $(NEWEST_NODE)
	$(VENV)/bin/python $(PIP_INSTALL) -r benches/replay/requirements.txt
	$(VENV)/bin/python benches/replay/against_vcrpy.py
	$(WITH_REPLAY_PACKAGES) node benches/replay/against-nock.cjs
	$(WITH_REPLAY_PACKAGES) $(ON_NEWEST_NODE) benches/replay/against-nock.cjs
