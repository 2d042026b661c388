"""Outbound HTTP, to granted origins. The host attaches the tenant's credentials."""

import codecs
import re
from collections.abc import Mapping
from contextlib import suppress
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
        """The body as text, in the encoding that the reply names. If it names none, that is UTF-8 or else Windows-1252."""
        return self.body.decode(_encoding(self.body, self.headers.get("content-type", "")), errors="replace")

    def json(self) -> Any:
        """The body as JSON."""
        try:
            # JSON is UTF-8, whatever the header says, unless it cannot be.
            with suppress(UnicodeDecodeError):
                return loads(self.body)
            return loads(self.text)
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


def _encoding(body: bytes, content_type: str) -> str:
    """Looks where a browser does: at a byte order mark, the header, and the start of a page."""
    if body.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-8-sig" if body.startswith(codecs.BOM_UTF8) else "utf-16"
    named = re.search(r"""charset\s*=\s*["']?([\w.:-]+)""", content_type, re.IGNORECASE)
    if not named and "json" not in content_type:
        declaration = r"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w.:-]+)"""
        named = re.search(declaration, body[:1024].decode("latin-1"), re.IGNORECASE)
    try:
        if named:
            b" ".decode(named[1], errors="replace")
            # Servers that say Latin-1 or ASCII send Windows-1252, which only adds to them.
            return "cp1252" if codecs.lookup(named[1]).name in ("iso8859-1", "ascii") else named[1]
    except (LookupError, ValueError):
        pass  # A name that is no text encoding counts as none.
    # One letter beyond ASCII that is valid UTF-8 shows that the rest is too, even if the body was cut within another.
    return "cp1252" if body.decode(errors="ignore").isascii() else "utf-8"
