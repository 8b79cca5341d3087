"""Sets of Python-level patches that are in for as long as anything holds them."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

Hook = Callable[..., Any]
_ABSENT = object()


class Layer:
    def __init__(
        self, put_in: Callable[[Layer], None], take_out: Callable[[], None] = lambda: None
    ) -> None:
        self._put_in, self._take_out = put_in, take_out
        # Reentrant, since a hold may be given up by the garbage collector.
        self._lock = threading.RLock()
        self._holds = 0
        self._patched: dict[tuple[Any, str], tuple[object, object]] = {}

    def hold(self) -> None:
        with self._lock:
            self._holds += 1
            self._put_in(self)

    def refresh(self) -> None:
        """Covers libraries that have been imported since the last hold."""
        with self._lock:
            if self._holds:
                self._put_in(self)

    def release(self) -> None:
        with self._lock:
            self._holds -= 1
            if not self._holds:
                self._take_out()
            while self._patched and not self._holds:
                (owner, name), (before, ours) = self._patched.popitem()
                # Whoever has replaced it since may put ours back, which passes every call on.
                if vars(owner).get(name) is not ours:
                    continue
                if before is _ABSENT:
                    delattr(owner, name)
                else:
                    setattr(owner, name, before)

    def replace(self, owner: Any, name: str, make: Callable[[Any], object]) -> None:
        """Puts what `make` gives for `owner.name` in its place, unless that is ours already."""
        before = vars(owner).get(name, _ABSENT)
        if (owner, name) in self._patched and self._patched[owner, name][1] is before:
            return
        ours = make(inspect.getattr_static(owner, name, None))
        setattr(owner, name, ours)
        self._patched[owner, name] = (before, ours)

    def wrap(self, owner: Any, name: str, hook: Hook) -> None:
        """Has `hook` called in place of a function, with that function and then its arguments."""

        def make(original: Any) -> object:
            kind = classmethod if isinstance(original, classmethod) else None
            function = original.__func__ if kind else original

            @functools.wraps(function)
            def stand_in(*args: Any, **kwargs: Any) -> Any:
                return hook(function, *args, **kwargs)

            return kind(stand_in) if kind else stand_in

        if owner is not None and hasattr(owner, name):
            self.replace(owner, name, make)
