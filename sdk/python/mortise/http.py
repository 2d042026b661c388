"""Outbound HTTP, to granted origins. The host attaches the tenant's credentials."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from json import loads
from typing import Any
from urllib.parse import urlencode

from . import _types
from ._host import host
from .errors import Error


@dataclass
class Response:
    """A whole reply. Header names are in lower case, and the values of a repeated one are joined by commas."""

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The body as text."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body as JSON."""
        try:
            return loads(self.body)
        except ValueError as error:
            raise Error("upstream", f"The HTTP {self.status} reply is not JSON: {error}") from error


def send(
    method: str,
    url: str,
    *,
    query: Mapping[str, Any] | None = None,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    body: bytes = b"",
) -> Response:
    """Sends a request and waits. Any status is a reply; redirects are not followed. None in `query` is left out."""
    if encoded := urlencode({name: value for name, value in (query or {}).items() if value is not None}, doseq=True):
        url += ("&" if "?" in url else "?") + encoded
    sent = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        sent.setdefault("content-type", "application/json")
        body = _types.encode(json).encode()
    status, received, content = host().send(method, url, list(sent.items()), body)
    joined: dict[str, str] = {}
    for name, value in received:
        joined[name] = f"{joined[name]}, {value}" if name in joined else value
    return Response(status, content, joined)


def get(url: str, *, query: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None) -> Response:
    """Sends a GET request."""
    return send("GET", url, query=query, headers=headers)


def post(
    url: str,
    *,
    query: Mapping[str, Any] | None = None,
    headers: Mapping[str, str] | None = None,
    json: Any = None,
    body: bytes = b"",
) -> Response:
    """Sends a POST request."""
    return send("POST", url, query=query, headers=headers, json=json, body=body)
