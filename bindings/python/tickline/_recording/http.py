"""An HTTP exchange as a recorded call, in the shape that every language uses.

A body is recorded whole, as it was sent, so that no secret in it is split. Only one that is meant
to be read as it comes, or that has no stated length and is slow, is recorded line by line.
"""

from __future__ import annotations

import math
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from .. import real
from .._native import MOST_HELD_RESPONSE_BYTES, body_patience
from .session import Call, Session

Head = dict[str, Any]

_RECEIVE = Call("http-body", "receive", None)
# What a library adds by itself changes with its version and with the codecs installed.
_UNRECORDED = re.compile(
    r"(host|connection|content-length|transfer-encoding|accept-encoding):.*"
    r"|accept:\*/\*|user-agent:python-(httpx|requests)/[\w.]+"
)


def request_call(method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes) -> Call:
    pairs = [[name.lower(), value] for name, value in headers]
    kept = [pair for pair in pairs if not _UNRECORDED.fullmatch(":".join(pair))]
    kept.sort(key=lambda pair: pair[0])
    arguments = {"method": method, "url": url, "headers": kept, "body": body or None}
    return Call("http", f"{method} {url}", arguments)


def headers_of(head: Head) -> list[tuple[str, str]]:
    """JavaScript records a body unpacked, with the headers that say it is packed."""
    stale = ("content-encoding", "content-length") if head.get("decoded") else ()
    return [(name, value) for name, value in head["headers"] if name.lower() not in stale]


class Body:
    """Gathers the body of a real response, from `chunks` or `async_chunks`."""

    chunks: Iterator[bytes]
    async_chunks: AsyncIterator[bytes]

    def __init__(self) -> None:
        self._held = bytearray()
        self._has_ended = False
        self._is_stream = False
        self._whole_until = math.inf

    def _head(self, status: int, reason: str, headers: Iterable[tuple[str, str]]) -> Head:
        pairs = [[name, value] for name, value in headers]
        found = {name.lower(): value for name, value in pairs}
        if "content-encoding" not in found:
            patience = body_patience(found.get("content-type", ""), "content-length" in found)
            self._is_stream, self._whole_until = not patience, real.monotonic() + patience
        return {"status": status, "statusText": reason, "headers": pairs}

    def head(self, status: int, reason: str, headers: Iterable[tuple[str, str]]) -> Head:
        """With the body, unless that is to follow. A body that breaks off comes with its error."""
        head = self._head(status, reason, headers)
        try:
            while not self._is_stream and self._wants_more():
                self._add(next(self.chunks, None))
        except Exception as error:
            return self._broken(head, error)
        return {**head, "body": self._take()} if self._has_ended else head

    async def async_head(
        self, status: int, reason: str, headers: Iterable[tuple[str, str]]
    ) -> Head:
        head = self._head(status, reason, headers)
        try:
            while not self._is_stream and self._wants_more():
                self._add(await anext(self.async_chunks, None))
        except Exception as error:
            return self._broken(head, error)
        return {**head, "body": self._take()} if self._has_ended else head

    def parts(self, session: Session, head: Head) -> Iterator[bytes]:
        def receive() -> bytes | None:
            while self._wants_more():
                self._add(next(self.chunks, None))
            return self._take() or None

        yield from _recorded_body(head)
        while "body" not in head and (part := session.perform(_RECEIVE, receive)) is not None:
            yield part

    async def async_parts(self, session: Session, head: Head) -> AsyncIterator[bytes]:
        async def receive() -> bytes | None:
            while self._wants_more():
                self._add(await anext(self.async_chunks, None))
            return self._take() or None

        for whole in _recorded_body(head):
            yield whole
        while "body" not in head and (part := await session.perform_async(_RECEIVE, receive)):
            yield part

    def _broken(self, head: Head, error: Exception) -> Head:
        return {**head, "body": self._take(), "bodyError": error}

    def _wants_more(self) -> bool:
        has_line = self._is_stream and b"\n" in self._held
        return not (self._has_ended or has_line or len(self._held) >= MOST_HELD_RESPONSE_BYTES)

    def _add(self, chunk: bytes | None) -> None:
        self._has_ended = chunk is None
        self._held += chunk or b""
        self._is_stream |= not self._has_ended and real.monotonic() > self._whole_until

    def _take(self) -> bytes:
        by_lines = self._is_stream and not self._has_ended
        length = (self._held.rfind(b"\n") + 1 if by_lines else 0) or len(self._held)
        taken = bytes(self._held[:length])
        del self._held[:length]
        return taken


def _recorded_body(head: Head) -> Iterator[bytes]:
    if head.get("body"):
        yield head["body"]
    if "bodyError" in head:
        raise head["bodyError"]
