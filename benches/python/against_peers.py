"""Runs the Python benchmarks, or those that are named."""

import importlib
import sys

for name in sys.argv[1:] or ["dates", "loops", "threads", "suites", "sharing", "recording"]:
    importlib.import_module(name).run()
