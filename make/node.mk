# The JavaScript package.
PARTS += node
.PHONY: build-node test-node lint-node bench-node

NODE_MODULES := node_modules/.package-lock.json

$(NODE_MODULES): package-lock.json
	npm ci --ignore-scripts

build-node: $(NODE_MODULES)
	node bindings/node/build.mjs

lint-node: $(NODE_MODULES)
	npx biome check --error-on-warnings .
	npx tsc --noEmit
