# The long form of the shared timeline's stress tests. `test-across` runs the short one.
STRESS += stress-sharing
.PHONY: stress-sharing

stress-sharing: across-programs
	LOOM_MAX_PREEMPTIONS=100 cargo test $(TESTED) --lib page::
	TICKLINE_STRESS=full $(VENV)/bin/python -m pytest -q tests/sharing/stress
