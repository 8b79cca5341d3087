PARTS += python
.PHONY: build-python test-python test-python-versions lint-python bench-python wheel
.PHONY: stress-python
STRESS += stress-python

PYTHON ?= python3
PYTHON_VERSIONS ?= 3.10 3.11 3.12 3.13 3.14
PYTHON_PACKAGE := bindings/python/tickline
PYTHON_REQUIREMENTS := $(wildcard bindings/python/requirements-*.txt)
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check

# The package is imported from the source tree. Its metadata is what registers the pytest plugin.
$(VENV)/ready: $(PYTHON_REQUIREMENTS) pyproject.toml
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python $(PIP_INSTALL) $(PYTHON_REQUIREMENTS:%=-r %)
	site=$$($(VENV)/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))') \
		&& echo $(CURDIR)/bindings/python > $$site/tickline.pth \
		&& MATURIN_NO_MISSING_BUILD_BACKEND_WARNING=1 \
		$(VENV)/bin/maturin pep517 write-dist-info --metadata-directory $$site > /dev/null
	touch $@

# `install` makes new files, since running programs may have the old ones mapped.
build-python: $(VENV)/ready build-preload
	cargo build --release -p tickline-python
	@install target/release/libtickline_python.so $(PYTHON_PACKAGE)/_native.abi3.so
	@install target/release/libtickline_preload.so $(PYTHON_PACKAGE)/

test-python: build-python build-core
	$(VENV)/bin/python -m pytest -q bindings/python/tests

stress-python: build-python
	TICKLINE_STRESS=1 $(VENV)/bin/python -m pytest -q --timeout=900 bindings/python/tests/test_growth.py

wheel: $(VENV)/ready
	rm -f dist/tickline-*.whl
	$(VENV)/bin/python -m pip wheel --quiet --disable-pip-version-check --no-deps -w dist .

# One wheel, installed as a user would on each version. Two versions are tested at a time.
test-python-versions: $(PYTHON_VERSIONS:%=wheel-on-%) build-core
	printf '.tools/python%s/bin/python\n' $(PYTHON_VERSIONS) \
		| xargs -P 2 -I PYTHON env PYTHON -m pytest -q bindings/python/tests -m "not slow" -p no:cacheprovider

wheel-on-%: wheel .tools/python%/ready
	.tools/python$*/bin/python $(PIP_INSTALL) --force-reinstall --no-deps dist/tickline-*.whl

.PRECIOUS: .tools/python%/ready
.tools/python%/ready: bindings/python/requirements-test.txt
	test -x $(@D)/bin/python || packaging/python/make-environment $* $(@D)
	$(@D)/bin/python $(PIP_INSTALL) -r $<
	touch $@

lint-python: build-python
	$(VENV)/bin/ruff format --check --quiet
	$(VENV)/bin/ruff check --quiet
	$(VENV)/bin/mypy
	$(VENV)/bin/python -m mypy.stubtest --mypy-config-file pyproject.toml tickline._native

# The peers are kept apart, since looptime's pytest plugin changes every test's event loop.
.tools/python-peers/ready: benches/python/requirements.txt | $(VENV)/ready
	$(VENV)/bin/python $(PIP_INSTALL) --upgrade --target $(@D) -r $<
	touch $@

bench-python: build-python .tools/python-peers/ready
	PYTHONPATH=.tools/python-peers $(VENV)/bin/python benches/python/against_peers.py
