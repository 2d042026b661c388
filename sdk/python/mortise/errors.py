"""The one exception that a caller gets to read."""

from typing import Any


class Error(Exception):
    """Reaches the caller as `{"error": code, "message": message, **details}`.

    The host's refusals arrive as this too. Any other exception is a crash, which only the operator can read.
    """

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details
