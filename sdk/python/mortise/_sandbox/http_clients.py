"""Sends the requests of Python's HTTP clients through the host, which is a plugin's only way to the network.

Only the connection is replaced. Redirects, cookies, retries and decoding stay each client's own.
"""

import io
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from .._host import Headers, host
from ..errors import Error
from .patches import Patch, Patches

# These describe a connection or an encoding that ended at the host.
_NOT_PASSED_ON = {"connection", "keep-alive", "transfer-encoding"}
_REASONS = {status.value: status.phrase for status in HTTPStatus}


def refusal_behind(error: BaseException | None) -> Error | None:
    """The host's error that a client has wrapped in one of its own, if it has."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, _Refused):
            return error
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


class _Refused(Error):
    """The host did not send a request, or got no reply."""


def _send(method: str, url: str, headers: Headers, body: bytes) -> tuple[int, Headers, bytes]:
    """A failure of the network is an `OSError`, which each client knows. Any other is an `Error`, which none retries."""
    try:
        status, received, content = host().send(method, url, headers, body)
    except Error as error:
        refused = _Refused(error.code, error.message, **error.details)
        if error.code == "network":
            raise ConnectionError(error.message) from refused
        raise refused from None
    dropped = _NOT_PASSED_ON if method == "HEAD" else _NOT_PASSED_ON | {"content-length"}
    received = [(name, value) for name, value in received if name.lower() not in dropped]
    if method != "HEAD" and status not in (204, 304):
        received.append(("content-length", str(len(content))))
    return status, received, content


def _exchange(origin: str, request: bytes) -> bytes:
    """Answers a whole HTTP/1.1 request with a whole reply."""
    head, _, body = request.partition(b"\r\n\r\n")
    first, *lines = head.decode("latin-1").split("\r\n")
    method, target, _ = first.split(" ")
    headers = [(name.lower(), value.strip()) for name, _, value in (line.partition(":") for line in lines)]
    if ("transfer-encoding", "chunked") in headers:
        body = _joined_chunks(body)
    status, received, content = _send(method, target if urlsplit(target).scheme else origin + target, headers, body)
    lines = [f"HTTP/1.1 {status} {_REASONS.get(status, '')}", *(f"{name}: {value}" for name, value in received)]
    return "\r\n".join([*lines, "connection: close", "", ""]).encode() + content


def _joined_chunks(body: bytes) -> bytes:
    stream, chunks = io.BytesIO(body), []
    while size := int(stream.readline().split(b";")[0], 16):
        chunks.append(stream.read(size))
        stream.readline()
    return b"".join(chunks)


class _Socket:
    """Collects what `http.client` writes, and sends it when the reply is asked for."""

    def __init__(self, origin: str) -> None:
        self._origin, self._written = origin, bytearray()

    def sendall(self, data: bytes) -> None:
        self._written += data

    def makefile(self, *_: Any) -> io.BytesIO:
        request, self._written = bytes(self._written), bytearray()
        return io.BytesIO(_exchange(self._origin, request))

    def settimeout(self, seconds: float | None) -> None:
        """Does nothing, since the call's own timeout bounds a request."""

    def close(self) -> None:
        pass


def _connect(connection: Any) -> None:
    scheme = "https" if connection.default_port == 443 else "http"
    name = f"[{connection.host}]" if ":" in connection.host else connection.host
    port = "" if connection.port in (None, connection.default_port) else f":{connection.port}"
    if getattr(connection, "cert_file", None):
        raise ValueError("A plugin cannot present a client certificate: the host makes its connections.")
    connection.sock = _Socket(f"{scheme}://{name}{port}")
    # The host checks every certificate.
    connection.is_verified = True


def _patch_http_client(module: Any, patches: Patches) -> None:
    for connection in (module.HTTPConnection, module.HTTPSConnection):
        patches.replace(connection, connect=_connect)


def _patch_urllib3(module: Any, patches: Patches) -> None:
    _patch_http_client(module, patches)
    patches.replace(module.HTTPConnection, is_connected=False)


def _patch_httpx(httpx: Any, patches: Patches) -> None:
    def answer(request: Any, body: bytes) -> Any:
        url = str(request.url.copy_with(userinfo=b"", fragment=None))
        try:
            status, headers, content = _send(request.method, url, request.headers.multi_items(), body)
        except ConnectionError as error:
            raise httpx.ConnectError(str(error), request=request) from error
        raw_headers = [(name.encode(), value.encode()) for name, value in headers]
        return httpx.Response(status, headers=raw_headers, stream=httpx.ByteStream(content))

    def start(self: Any, *_: Any, cert: Any = None, **options: Any) -> None:
        if cert:
            raise ValueError("A plugin cannot present a client certificate: the host makes its connections.")

    def handle(self: Any, request: Any) -> Any:
        return answer(request, request.read())

    async def handle_async(self: Any, request: Any) -> Any:
        return answer(request, await request.aread())

    async def enter(self: Any) -> Any:
        return self

    async def leave(self: Any, *_: Any) -> None:
        pass

    patches.replace(httpx.HTTPTransport, __init__=start, handle_request=handle, close=lambda self: None)
    patches.replace(httpx.HTTPTransport, __enter__=lambda self: self, __exit__=lambda self, *_: None)
    patches.replace(httpx.AsyncHTTPTransport, __init__=start, handle_async_request=handle_async)
    patches.replace(httpx.AsyncHTTPTransport, __aenter__=enter, __aexit__=leave, aclose=leave)


def _patch_aiohttp(aiohttp: Any, patches: Patches) -> None:
    import asyncio

    class Transport(asyncio.Transport):
        """Collects what aiohttp writes, and sends it once that is a whole request."""

        def __init__(self, request: Any, protocol: Any) -> None:
            super().__init__()
            self._request, self._protocol = request, protocol
            self._written, self._is_closed = bytearray(), False

        def write(self, data: Any) -> None:
            self._written += data
            headers, start = self._request.headers, self._written.find(b"\r\n\r\n") + 4
            if headers.get("transfer-encoding") == "chunked":
                is_whole = self._written.endswith(b"\r\n0\r\n\r\n")
            else:
                is_whole = len(self._written) - start >= int(headers.get("content-length", 0))
            if is_whole:
                asyncio.get_running_loop().call_soon(self._answer)

        def _answer(self) -> None:
            try:
                self._protocol.data_received(_exchange(str(self._request.url.origin()), bytes(self._written)))
            except ConnectionError as error:
                self._protocol.set_exception(aiohttp.ClientConnectionError(str(error)), error)
            except Exception as error:  # noqa: BLE001
                self._protocol.set_exception(error)

        def close(self) -> None:
            if not self._is_closed:
                self._is_closed = True
                asyncio.get_running_loop().call_soon(self._protocol.connection_lost, None)

        abort = close

        def is_closing(self) -> bool:
            return self._is_closed

        def pause_reading(self) -> None:
            pass

        resume_reading = pause_reading

    async def connect(connector: Any, request: Any, *_: Any) -> Any:
        protocol = connector._factory()
        protocol.connection_made(Transport(request, protocol))
        return protocol

    patches.replace(aiohttp.TCPConnector, _create_connection=connect)


#: `urllib.request` is built on `http.client`, and `requests` on `urllib3`.
PATCHES: dict[str, Patch] = {
    "http.client": _patch_http_client,
    "urllib3.connection": _patch_urllib3,
    "httpx": _patch_httpx,
    "httpx2": _patch_httpx,
    "aiohttp": _patch_aiohttp,
}
