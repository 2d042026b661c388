"""Questions for the client, or for the person at the host's machine.

A question that has no answer yet ends the call. The host asks, and calls your function again from the top in a fresh
sandbox, where the same id gives the answer. So ask before you act.
"""

import json
from typing import Any, TypeVar

from . import _types
from ._host import host

T = TypeVar("T")

_remembered: str | None = None
# The first question that was raised. The call ends with it, even if the function catches it.
_unanswered: "NeedsInput | None" = None


class NeedsInput(BaseException):
    """Carries a question out of the call. It is no `Exception`, so that `except Exception` lets it pass."""

    def __init__(self, id: str, method: str, params: dict[str, Any]) -> None:
        global _unanswered
        super().__init__(f"The question `{id}` has no answer yet.")
        self.questions = {id: {"method": method, "params": params}}
        self.state = _remembered or host().state()
        _unanswered = _unanswered or self


def form(id: str, message: str, fields: type[T]) -> T | None:
    """Asks the user to fill in a dataclass of strings, numbers, booleans and choices. None if they will not."""
    answer = _answer(id)
    if answer.get("action") in ("decline", "cancel"):
        return None
    if answer.get("action") == "accept":
        try:
            filled: T = _types.decode(fields, answer.get("content") or {}, is_strict=False)
            return filled
        except _types.Mismatch:
            pass  # An answer that does not fit counts as none.
    params = {"mode": "form", "message": message, "requestedSchema": _types.form_schema(fields)}
    raise NeedsInput(id, "elicitation/create", params)


def visit(id: str, message: str, url: str) -> bool:
    """Asks the user to open a page, for what must not pass through the client. Says whether they agreed."""
    if action := _answer(id).get("action"):
        return bool(action == "accept")
    raise NeedsInput(id, "elicitation/create", {"mode": "url", "message": message, "url": url, "elicitationId": id})


def model(id: str, prompt: str, max_tokens: int) -> str:
    """Asks the client's model, and gives the text of its reply."""
    if (content := _answer(id).get("content")) is not None:
        return "".join(block.get("text", "") for block in (content if isinstance(content, list) else [content]))
    messages = [{"role": "user", "content": {"type": "text", "text": prompt}}]
    raise NeedsInput(id, "sampling/createMessage", {"messages": messages, "maxTokens": max_tokens})


def roots(id: str) -> list[str]:
    """Asks which folders the client works in, as `file:` URIs."""
    if (found := _answer(id).get("roots")) is not None:
        return [root["uri"] for root in found]
    raise NeedsInput(id, "roots/list", {})


def approval(id: str, tool_name: str, input: dict[str, Any]) -> dict[str, Any]:
    """Asks the person at the host's machine. The answer's `behavior` is `allow` or `deny`. Needs a grant."""
    if (answer := host().approval(id)) is not None:
        return dict(json.loads(answer))
    raise NeedsInput(id, "approval", {"tool_name": tool_name, "input": input})


def remember(state: Any) -> None:
    """Keeps a JSON value for later rounds. The client can neither read nor change it."""
    global _remembered
    _remembered = _types.encode(state)


def recall() -> Any:
    """What an earlier round passed to `remember`, or None."""
    return json.loads(host().state() or "null")


def _answer(id: str) -> dict[str, Any]:
    answer = json.loads(host().answer(id) or "null")
    return answer if isinstance(answer, dict) else {}
