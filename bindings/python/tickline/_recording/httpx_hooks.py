"""httpx, at its two transports. Redirects, cookies, auth and decoding stay the program's."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx

from .http import Body, Head, headers_of, request_call
from .patches import Hook, Layer
from .session import Call, Session, call_session, current, outside


class _Exchange(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, session: Session) -> None:
        self.session = session
        self.body = Body()
        self.head: Head = {}
        self.real: httpx.Response | None = None

    def response(self, head: Head) -> httpx.Response:
        self.head = head
        headers = [
            (name.encode("latin-1"), text.encode("latin-1")) for name, text in headers_of(head)
        ]
        extensions = {
            "http_version": head.get("httpVersion", "HTTP/1.1").encode(),
            "reason_phrase": head["statusText"].encode("latin-1"),
        }
        return httpx.Response(head["status"], headers=headers, stream=self, extensions=extensions)

    def __iter__(self) -> Iterator[bytes]:
        return self.body.parts(self.session, self.head)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self.body.async_parts(self.session, self.head)

    def close(self) -> None:
        if self.real is not None:
            outside(self.real.close)

    async def aclose(self) -> None:
        async def close() -> None:
            if self.real is not None:
                await self.real.aclose()

        if "body" in self.head:
            return
        # Closing takes turns of the loop, so a replay must know when it ended.
        if self.session.is_open:
            await self.session.perform_async(Call("http-body", "close", None), close)
        else:
            await close()


def _pairs(headers: httpx.Headers) -> list[tuple[str, str]]:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers.raw]


def _call(request: httpx.Request, content: bytes) -> Call:
    return request_call(request.method, str(request.url), _pairs(request.headers), content)


def _handle(original: Hook, transport: object, request: httpx.Request) -> Any:
    session = call_session()
    if session is None:
        return original(transport, request)
    exchange = _Exchange(session)

    def send() -> Head:
        real = exchange.real = original(transport, request)
        exchange.body.chunks = real.iter_raw()
        head = exchange.body.head(real.status_code, real.reason_phrase, _pairs(real.headers))
        return {**head, "httpVersion": real.http_version}

    return exchange.response(session.perform(_call(request, request.read()), send))


async def _handle_async(original: Hook, transport: object, request: httpx.Request) -> Any:
    session = call_session()
    if session is None:
        return await original(transport, request)
    exchange = _Exchange(session)

    async def send() -> Head:
        real = await original(transport, request)
        exchange.real, exchange.body.async_chunks = real, real.aiter_raw()
        try:
            pairs = _pairs(real.headers)
            head = await exchange.body.async_head(real.status_code, real.reason_phrase, pairs)
        except BaseException:
            await real.aclose()
            raise
        if "body" in head:
            await real.aclose()
        return {**head, "httpVersion": real.http_version}

    call = _call(request, await request.aread())
    return exchange.response(await session.perform_async(call, send))


async def _close_async(original: Hook, transport: object, *args: Any) -> None:
    """A pool with connections takes turns of the loop to close, and in a replay it has none."""
    session = current.get()
    if session is None or not session.is_open:
        return await original(transport, *args)  # type: ignore[no-any-return]
    await session.perform_async(
        Call("http-pool", "close", None), lambda: original(transport, *args)
    )
    return None


def _close(original: Hook, transport: object, *args: Any) -> None:
    outside(original, transport, *args)


def put_in(layer: Layer) -> None:
    layer.wrap(httpx.HTTPTransport, "handle_request", _handle)
    layer.wrap(httpx.AsyncHTTPTransport, "handle_async_request", _handle_async)
    for name in ("aclose", "__aexit__"):
        layer.wrap(httpx.AsyncHTTPTransport, name, _close_async)
    for name in ("close", "__exit__"):
        layer.wrap(httpx.HTTPTransport, name, _close)
