"""The hooks that are written in Python.

Each is called in place of a builtin, with that builtin as it was and then the caller's arguments.
A hook on a wait runs only for a thread that is on a virtual clock.
"""
