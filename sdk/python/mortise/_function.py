"""What a typed function with a docstring says of itself."""

import importlib
import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from . import _types
from .errors import Error

_ARGS_SECTION = re.compile(r"^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?|\n)*)", re.MULTILINE)
_ARGS_ENTRY = re.compile(r"^(\w+)(?: \(.*?\))?:(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


class Function:
    """Built when the module loads, so that a mistake fails the build and a call finds the work done."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        self._function = function
        if inspect.iscoroutinefunction(function):
            # Importing it takes a while, so that is done during the build.
            importlib.import_module("asyncio")
        hints = get_type_hints(function, include_extras=True)
        self._parameters = {
            name: self._member(parameter, hints) for name, parameter in inspect.signature(function).parameters.items()
        }
        self.returns = hints.get("return", Any)
        self.description, notes = _split_docstring(inspect.getdoc(function) or "")
        self.input_schema: _types.Schema = _types.object_schema(self._parameters) | {"additionalProperties": False}
        for name in notes.keys() & self._parameters.keys():
            self.input_schema["properties"][name].setdefault("description", notes[name])

    def __call__(self, arguments: dict[str, Any]) -> Any:
        try:
            decoded = _types.decode_members(self._parameters, arguments)
        except _types.Mismatch as error:
            raise Error("invalid_arguments", str(error)) from error
        return finished(self._function(**decoded))

    def _member(self, parameter: inspect.Parameter, hints: dict[str, Any]) -> _types.Member:
        named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if not named or parameter.name not in hints:
            raise TypeError(f"Make `{parameter}` of `{self.name}` a named parameter with a type hint.")
        return _types.member(hints[parameter.name], parameter.default is parameter.empty, parameter.default)


def finished(result: Any) -> Any:
    """A function's result, or that of an `async` one once it has run to its end."""
    return importlib.import_module("asyncio").run(_wait(result)) if hasattr(type(result), "__await__") else result


async def _wait(pending: Awaitable[Any]) -> Any:
    return await pending


def _split_docstring(docstring: str) -> tuple[str, dict[str, str]]:
    """The description, and the entries of a Google-style `Args:` section."""
    section = _ARGS_SECTION.search(docstring)
    entries = _ARGS_ENTRY.findall(inspect.cleandoc("\n" + section[1])) if section else []
    return _ARGS_SECTION.sub("", docstring).strip(), {name: " ".join(text.split()) for name, text in entries}
