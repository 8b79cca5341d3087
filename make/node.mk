# The JavaScript package.
PARTS += node
STRESS += stress-node
.PHONY: build-node test-node stress-node lint-node bench-node

NODE_MODULES := node_modules/.package-lock.json
NODE_TESTS := $(wildcard bindings/node/test/*.test.mjs)
# micromamba fetches the newest Node. Only CI must have it.
NEWEST_NODE := $(if $(CI)$(shell command -v micromamba),.tools/node/bin/node)
ON_NEWEST_NODE := $(or $(NEWEST_NODE),echo "skipped on the newest Node, which needs micromamba:")
NODE_RUNNERS := $(patsubst bindings/node/test/runners/%.json,.tools/runners/%/package.json,\
	$(wildcard bindings/node/test/runners/*.json))

$(NODE_MODULES): package-lock.json
	npm ci --ignore-scripts

.tools/node/bin/node:
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/node --channel conda-forge nodejs

# Each runner has a folder of its own, as it would in a user's project.
.tools/runners/%/package.json: bindings/node/test/runners/%.json
	@mkdir -p $(@D)
	cp $< $@
	npm install --prefix $(@D) --ignore-scripts --loglevel=error

build/node/library.node: bindings/node/test/programs/library.c include/tickline.h | build-core $(NODE_MODULES)
	@mkdir -p $(@D)
	$(CC) -std=c99 $(CFLAGS) $(C_WARNINGS) -shared -fPIC -Iinclude \
		-isystem node_modules/node-api-headers/include $< -o $@ $(LINK_TICKLINE)

build-node: $(NODE_MODULES)
	node bindings/node/build.mjs

test-node: build-node build/node/library.node $(NEWEST_NODE) $(NODE_RUNNERS)
	npx tsc --project bindings/node/test/types
	node --test $(NODE_TESTS)
	$(ON_NEWEST_NODE) --test $(NODE_TESTS)

# The same tests, at their full sizes.
stress-node: build-node $(NODE_RUNNERS)
	TICKLINE_STRESS=1 node --test $(addprefix bindings/node/test/,$(addsuffix .test.mjs,differential growth runners))

lint-node: $(NODE_MODULES)
	npx biome check --error-on-warnings .
	npx tsc --noEmit

bench-node: build-node
	node benches/node/run.mjs
	node benches/node/floors.cjs
