# What ships: `make install`, `make dist`, and the tests that install it.
PARTS += packaging
.PHONY: build-packaging test-packaging lint-packaging bench-packaging
.PHONY: install dist lint-configurations check-platforms test-samples

PREFIX ?= /usr/local
LIBDIR ?= lib
COMMAND := target/release/tickline

build-packaging: build-core build-cli

install: build-packaging
	packaging/c/install.sh "$(DESTDIR)$(PREFIX)" "$(patsubst $(PREFIX)/%,%,$(LIBDIR))"
	$(COMMAND) man "$(DESTDIR)$(PREFIX)/share/man/man1"

lint-configurations: build-cli
	$(COMMAND) gate --print clippy > packaging/lint/clippy.toml
	$(COMMAND) gate --print ruff > packaging/lint/tickline.ruff.toml
	$(COMMAND) gate --print eslint > packaging/lint/tickline.eslint.mjs

.tools/eslint/ready:
	npm install --silent --prefix $(@D) eslint@9.39.5
	touch $@

.tools/packaging/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP_INSTALL) 'build>=1.2,<2'
	touch $@

$(VENV)/ready-for-installs: tests/install/requirements.txt $(VENV)/ready
	$(VENV)/bin/python $(PIP_INSTALL) -r $<
	touch $@

dist: .tools/packaging/ready $(NODE_MODULES)
	.tools/packaging/bin/python packaging/dist.py

SAMPLE_TOOLS := $(VENV)/ready-for-installs $(patsubst %,.tools/runners/%/package.json,jest30 vitest4)
PYTEST_INSTALLED = $(VENV)/bin/python -m pytest -q -p no:tickline --timeout=0
# These mostly compile and the others mostly wait, so they run side by side.
FROM_SOURCE_TESTS := tests/install/test_from_source.py

test-packaging: build-packaging dist $(SAMPLE_TOOLS) .tools/eslint/ready \
		$(patsubst %.c,build/%,$(wildcard tests/abi/test_*.c))
	printf '%s\n' $(FROM_SOURCE_TESTS) "tests/install --ignore $(FROM_SOURCE_TESTS)" \
		| xargs -P 2 -L 1 $(PYTEST_INSTALLED) -p no:cacheprovider --durations 8

test-samples: dist $(SAMPLE_TOOLS)
	$(PYTEST_INSTALLED) tests/install/test_samples.py $(PAGE:%=-k %)

check-platforms:
	packaging/check-platforms.sh aarch64-apple-darwin x86_64-pc-windows-msvc

lint-packaging: build-cli
	$(COMMAND) gate
	for standard in 17 20; do \
		$(CXX) -std=c++$$standard $(C_WARNINGS) -Wconversion -Wshadow -fsyntax-only -x c++ include/tickline.hpp || exit; \
	done
