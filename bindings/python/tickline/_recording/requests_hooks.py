"""requests, at its adapter. Redirects, cookies, auth and decoding stay the program's."""

from __future__ import annotations

import http.client
import io
from collections.abc import Iterator
from typing import Any

import requests.adapters
import urllib3

from .http import Body, Head, headers_of, request_call
from .patches import Hook, Layer
from .session import call_session, outside


class _Received(io.RawIOBase):
    """The body, and as much of an `http.client.HTTPResponse` as urllib3 and the cookie jar use."""

    def __init__(self, parts: Iterator[bytes], headers: list[tuple[str, str]], real: Any) -> None:
        self.msg = http.client.HTTPMessage()
        for name, value in headers:
            self.msg.set_raw(name, value)
        self.parts = parts
        self._rest = memoryview(b"")
        self._real = real

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self.parts, b""))
        length = min(len(buffer), len(self._rest))
        buffer[:length], self._rest = self._rest[:length], self._rest[length:]
        return length

    def isclosed(self) -> bool:
        return self.closed

    def close(self) -> None:
        super().close()
        if self._real is not None:
            outside(self._real.close)


class _Streamed(urllib3.HTTPResponse):
    """Gives each part as it comes, where urllib3 would wait to fill its buffer."""

    def stream(self, amt: int | None = 2**16, decode_content: bool | None = None) -> Any:
        while part := self.read1(amt, decode_content):
            yield part


def _as_bytes(body: Any) -> bytes:
    if body is None or isinstance(body, bytes | bytearray | memoryview):
        return bytes(body or b"")
    if isinstance(body, str):
        return body.encode()
    return _as_bytes(body.read()) if hasattr(body, "read") else b"".join(map(_as_bytes, body))


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _send(original: Hook, adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    session = call_session()
    if session is None:
        return original(adapter, request, *args, **kwargs)
    content = _as_bytes(request.body)
    body, real = Body(), None

    def send() -> Head:
        nonlocal real
        # A file or a generator has been used up.
        sent = request.copy()
        sent.body = None if request.body is None else content
        real = original(adapter, sent, *args, **kwargs)
        body.chunks = real.raw.stream(decode_content=False)
        return body.head(real.status_code, real.reason or "", real.raw.headers.items())

    pairs = [(_text(name), _text(value)) for name, value in request.headers.items()]
    try:
        head = session.perform(request_call(request.method, request.url, pairs, content), send)
    except requests.RequestException as error:
        error.request = request
        raise
    headers = headers_of(head)
    received = _Received(body.parts(session, head), headers, real)
    raw = (urllib3.HTTPResponse if "body" in head else _Streamed)(
        io.BufferedReader(received),
        urllib3.HTTPHeaderDict(headers),
        head["status"],
        version=11,
        reason=head["statusText"],
        preload_content=False,
        decode_content=False,
        original_response=received,  # type: ignore[arg-type]
        enforce_content_length=False,
        request_method=request.method,
    )
    return adapter.build_response(request, raw)


def put_in(layer: Layer) -> None:
    layer.wrap(requests.adapters.HTTPAdapter, "send", _send)
