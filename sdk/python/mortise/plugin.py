"""The list of what a plugin offers and asks for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from . import _types
from ._function import Function, finished
from .errors import Error
from .platform import Report
from .results import Content, Page

F = TypeVar("F", bound=Callable[..., Any])
Json = dict[str, Any]


@dataclass
class Completion:
    """What a client wants suggestions for."""

    #: The prompt's name, or the resource's URI template.
    of: str
    argument: str
    #: What the user has typed so far.
    typed: str
    #: The arguments that are filled in already.
    others: dict[str, str]


class Plugin:
    """`app.py` holds one, called `plugin`. Its decorators leave each function callable as written.

    `permissions`, `optional_permissions`, `limits` and `connection` are the manifest's sections of those names.
    """

    def __init__(
        self,
        name: str,
        *,
        version: str = "0.1.0",
        description: str = "",
        permissions: Json | None = None,
        optional_permissions: Json | None = None,
        limits: Json | None = None,
        connection: Json | None = None,
    ) -> None:
        self.manifest = _given(
            name=name,
            version=version,
            description=description,
            permissions=permissions,
            optionalPermissions=optional_permissions,
            limits=limits,
            connection=connection,
        )
        self._functions: dict[tuple[str, str], Function] = {}
        self._datasets: dict[str, Callable[[Any, str | None], Any]] = {}
        self._suggest: Callable[[Completion], Any] = lambda _: []

    @overload
    def tool(self, function: F, /) -> F: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        read_only: bool | None = None,
        destructive: bool | None = None,
        idempotent: bool | None = None,
        open_world: bool | None = None,
        view: str | None = None,
        view_only: bool = False,
        report: Report | None = None,
    ) -> Callable[[F], F]: ...

    def tool(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        read_only: bool | None = None,
        destructive: bool | None = None,
        idempotent: bool | None = None,
        open_world: bool | None = None,
        view: str | None = None,
        view_only: bool = False,
        report: Report | None = None,
    ) -> F | Callable[[F], F]:
        """Makes a function a tool. Its parameters are the arguments, and its docstring is the description.

        `view` is the URI of a `ui://` resource, which clients show beside the result. `view_only` keeps the tool from
        models, for the plugin's views to call. With `report`, the tool reads an adapter's datasets through `platform`.
        """
        ui = _given(resourceUri=view, visibility=["app"] if view_only else None)
        hints = _given(
            readOnlyHint=read_only, destructiveHint=destructive, idempotentHint=idempotent, openWorldHint=open_world
        )

        def offer(function: F) -> F:
            tool, entry = self._add("tool", "tools", function, name)
            output = {} if tool.returns is Content else _types.schema(tool.returns)
            entry |= _given(
                title=title,
                inputSchema=tool.input_schema,
                # Before MCP 2026-07-28, an output schema had to describe an object.
                outputSchema=output if output.get("type") == "object" else None,
                annotations=hints or None,
                _meta={"ui": ui} if ui else None,
                report=report and report.entry(),
            )
            return function

        return offer(function) if function else offer

    def account_report(self, report: Report) -> Callable[[F], F]:
        """Makes a function a report that no client sees, for the plugin's tools to run with `platform.run_report`."""

        def offer(function: F) -> F:
            self.tool(read_only=True, report=report)(function)
            self.manifest.setdefault("accountReports", []).append(self.manifest["tools"].pop())
            return function

        return offer

    def completions(self, function: F) -> F:
        """Makes `function(completion) -> list[str]` suggest values for the arguments of prompts and resources."""
        self._suggest = function
        return function

    def prompt(self, function: F) -> F:
        """Makes a function a prompt. Its parameters are strings, and it returns the user's message."""
        prompt, entry = self._add("prompt", "prompts", function)
        _require_text(prompt)
        required = prompt.input_schema.get("required", [])
        entry["arguments"] = [
            _given(name=name, description=schema.get("description"), required=name in required)
            for name, schema in prompt.input_schema["properties"].items()
        ]
        return function

    def resource(self, uri: str, *, mime_type: str | None = None, ui: Json | None = None) -> Callable[[F], F]:
        """Makes a function a resource. Its parameters are the variables of a URI such as `notes://{id}`.

        With a `ui://` URI it is a view, and returns HTML. `ui` is what that needs of the client, such as its `csp`.
        """
        section, key = ("resourceTemplates", "uriTemplate") if "{" in uri else ("resources", "uri")

        def offer(function: F) -> F:
            resource, entry = self._add("resource", section, function)
            _require_text(resource)
            for name in resource.input_schema.get("required", []):
                if f"{{{name}}}" not in uri and f"{{+{name}}}" not in uri:
                    raise TypeError(f"`{resource.name}` takes `{name}`, but {uri} has no such variable.")
            entry |= {key: uri} | _given(mimeType=mime_type, _meta={"ui": ui} if ui else None)
            return function

        return offer

    def dataset(self, id: str) -> Callable[[F], F]:
        """Makes `function(query, cursor) -> Page` the source of a dataset, such as `ads/campaign-days@1`."""

        def offer(function: F) -> F:
            self._datasets[id] = function
            self.manifest.setdefault("datasets", []).append({"id": id})
            return function

        return offer

    def run(self, kind: str, name: str, arguments: Json) -> Any:
        """Runs a `tool`, `prompt` or `resource` on JSON arguments, as the host does."""
        if (kind, name) not in self._functions:
            raise Error("not_found", f"This plugin has no {kind} `{name}`.")
        return self._functions[kind, name](arguments)

    def fetch(self, dataset: str, query: Any, cursor: str | None) -> Page:
        """Fetches a page of a dataset, as the host does."""
        if dataset not in self._datasets:
            raise Error("unsupported", f"This adapter has no `{dataset}`.")
        page: Page = finished(self._datasets[dataset](query, cursor))
        return page

    def complete(self, request: Json) -> Iterable[str]:
        """Answers MCP's `completion/complete`, as the host does."""
        target, argument = request.get("ref", {}), request.get("argument", {})
        others = (request.get("context") or {}).get("arguments") or {}
        of = target.get("name") or target.get("uri", "")
        return list(
            finished(self._suggest(Completion(of, argument.get("name", ""), argument.get("value", ""), others)))
        )

    def _add(self, kind: str, section: str, function: F, name: str | None = None) -> tuple[Function, Json]:
        offered = Function(function)
        name = name or offered.name
        if self._functions.setdefault((kind, name), offered) is not offered:
            raise ValueError(f"This plugin already has a {kind} `{name}`. Rename one of them.")
        entry = {"name": name, "description": offered.description}
        self.manifest.setdefault(section, []).append(entry)
        return offered, entry


def _require_text(function: Function) -> None:
    for name, schema in function.input_schema["properties"].items():
        if all(option.get("type", "string") != "string" for option in schema.get("anyOf", [schema])):
            raise TypeError(f"Make `{name}` of `{function.name}` a `str`: prompts and resources are given only text.")


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
