"""What a function may return besides a JSON value."""

from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any, Self


@dataclass
class Content:
    """MCP's result object, sent as it stands."""

    mcp_result: dict[str, Any]

    @classmethod
    def image(cls, data: bytes, mime_type: str) -> Self:
        """A tool's result that is one image."""
        return cls({"content": [{"type": "image", "data": b64encode(data).decode(), "mimeType": mime_type}]})


@dataclass
class Page:
    """Some rows of a dataset."""

    rows: list[Any]
    #: The cursor of the next page. None on the last.
    next: str | None = None
    #: Facts about all the rows, such as their currency.
    meta: dict[str, Any] = field(default_factory=dict)
    #: What the report's reader should know, such as that rows were cut.
    notes: list[str] = field(default_factory=list)
