"""Random draws, while anything is recorded or replayed.

The real draw is made in a replay too: it checks the arguments, and moves a seeded generator on.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._recording.session import open_session


def number(original: Callable[..., float], /, *args: Any) -> float:
    """_random.Random.random"""
    drawn = original(*args)
    session = open_session()
    return drawn if session is None else float(session.draw("random.random", drawn))


def bits(original: Callable[..., int], generator: object, /, *args: Any) -> int:
    """_random.Random.getrandbits"""
    drawn = original(generator, *args)
    session = open_session()
    if session is None:
        return drawn
    count = int(args[0])
    data = drawn.to_bytes((count + 7) // 8, "little")
    return int.from_bytes(session.draw_bytes(f"random.getrandbits({count})", data), "little")


def urandom(original: Callable[..., bytes], /, *args: Any, **kwargs: Any) -> bytes:
    """os.urandom, and with it uuid4, secrets and SystemRandom"""
    drawn = original(*args, **kwargs)
    session = open_session()
    return drawn if session is None else session.draw_bytes("os.urandom", drawn)
