# What ships: `make install`, `make dist`, and the tests that install it.
PARTS += packaging
.PHONY: build-packaging test-packaging lint-packaging bench-packaging install lint-configurations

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

.tools/pre-commit/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP_INSTALL) 'pre-commit>=4,<5'
	touch $@

test-packaging: build-packaging $(VENV)/ready .tools/eslint/ready .tools/pre-commit/ready \
		$(patsubst %.c,build/%,$(wildcard tests/abi/test_*.c))
	$(VENV)/bin/python -m pytest -q -p no:tickline --timeout=0 tests/install

lint-packaging: build-cli
	$(COMMAND) gate
	for standard in 17 20; do \
		$(CXX) -std=c++$$standard $(C_WARNINGS) -Wconversion -Wshadow -fsyntax-only -x c++ include/tickline.hpp || exit; \
	done
