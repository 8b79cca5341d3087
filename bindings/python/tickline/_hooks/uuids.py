"""uuid1, which would otherwise take its date from the system's uuid library."""

from __future__ import annotations

from collections.abc import Callable


def generate_time_safe(original: Callable[[], tuple[bytes, int | None]]) -> tuple[bytes, None]:
    """_uuid.generate_time_safe"""
    import uuid

    # Given a node, uuid1 reads the date in Python.
    return uuid.uuid1(node=uuid.UUID(bytes=original()[0]).node).bytes, None
