"""The component's entry: the exports of the WIT world, over `plugin` in `app.py`."""

# Python would load these on first use, and a call would wait for that.
import _strptime  # noqa: F401
import encodings.idna  # noqa: F401
import gc
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import context, http, kv, platform, process, sql, storage, types

from . import _host, ask
from ._sandbox.http_clients import refusal_behind
from ._sandbox.loading import Loader
from ._types import encode
from .errors import Error
from .plugin import Plugin
from .results import Content


def _warm_up() -> None:
    """Runs the SDK's part of a call, so that the snapshot holds what Python learns from running code.

    Otherwise each call would fill the same caches again, and the host would restore each page that those are on.
    """

    @dataclass
    class Sample:
        text: str

    def sample(text: str, count: int = 1) -> Sample:
        return Sample(text)

    plugin = Plugin("sample")
    plugin.tool(sample)
    for _ in range(50):
        types.Reply_Value(encode(plugin.run("tool", "sample", json.loads('{"text":"a"}'))))
    # A collection in a call then leaves the snapshot's objects, and so their pages, untouched.
    gc.collect()
    gc.freeze()


_loader = Loader()
_loader.build()
_warm_up()


def _import(function: Callable[..., Any]) -> Callable[..., Any]:
    """An import whose failure is an `Error`."""

    def call(*arguments: Any) -> Any:
        # A function that caught a question must not go on to act without the answer.
        if ask._unanswered:
            raise ask._unanswered
        try:
            return function(*arguments)
        except Err as error:
            failure = error.value
        raised = Error(failure.code, failure.message)
        raised.details = json.loads(failure.details or "{}")
        raise raised

    return call


def _plugin() -> Plugin:
    plugin = _loader.plugin(storage.get)
    _host.installed = _IMPORTS
    return plugin


def _export(run: Callable[[Plugin], Any]) -> Any:
    """Turns an `Error` into a failure. Any other exception prints its traceback and traps."""
    try:
        return run(_plugin())
    except Exception as raised:
        first: BaseException = raised
        while isinstance(first, ExceptionGroup):
            first = first.exceptions[0]
        error = first if isinstance(first, Error) else refusal_behind(first)
        if error is None:
            raise
        raise Err(types.Failure(error.code, error.message, encode(error.details) if error.details else None)) from None


def _reply(kind: str, name: str, arguments: str) -> Any:
    try:
        result = _export(lambda plugin: plugin.run(kind, name, json.loads(arguments)))
    except BaseException:
        if not ask._unanswered:
            raise
    if needed := ask._unanswered:
        return types.Reply_NeedsInput(types.InputRequest(encode(needed.questions), needed.state))
    if isinstance(result, Content):
        return types.Reply_Content(encode(result.mcp_result))
    return types.Reply_Value(encode(result))


class _Imports:
    tenant_id = staticmethod(context.tenant_id)
    request_id = staticmethod(context.request_id)
    client_capabilities = staticmethod(context.client_capabilities)
    result_budget = staticmethod(context.result_budget)
    user = staticmethod(_import(context.user))
    settings = staticmethod(_import(context.settings))
    workspace = staticmethod(_import(context.workspace))
    progress = staticmethod(context.progress)
    answer = staticmethod(context.answer)
    approval = staticmethod(context.approval)
    state = staticmethod(context.state)
    get = staticmethod(_import(kv.get))
    set = staticmethod(_import(kv.set))
    delete = staticmethod(_import(kv.delete))
    keys = staticmethod(_import(kv.keys))
    storage_get = staticmethod(_import(storage.get))
    storage_set = staticmethod(_import(storage.set))
    storage_stage = staticmethod(_import(storage.stage))
    sql_run = staticmethod(_import(sql.run))
    sql_dialect = staticmethod(_import(sql.dialect))
    platform_name = staticmethod(platform.name)
    platform_supplies = staticmethod(platform.supplies)
    platform_fetch = staticmethod(_import(platform.fetch))
    platform_accounts = staticmethod(_import(platform.accounts))
    platform_run_report = staticmethod(_import(platform.run_report))

    def process_start(self, command: list[str], directory: str | None) -> Callable[[], tuple[int, str, str, bool]]:
        child = _import(process.start)(command, directory)

        def wait() -> tuple[int, str, str, bool]:
            output = _import(child.wait)()
            return output.exit_code, output.stdout, output.stderr, output.truncated

        return wait

    def today(self, zone: str) -> tuple[str, str]:
        day = _import(context.today)(zone)
        return day.date, day.ends_at

    def log(self, level: str, message: str) -> None:
        context.log(context.Level[level.upper()], message)

    def send(self, method: str, url: str, headers: _host.Headers, body: bytes) -> tuple[int, _host.Headers, bytes]:
        response = _import(http.send)(http.Request(method, url, headers, body))
        return response.status, response.headers, response.body


_IMPORTS = _Imports()


class Manifest(exports.Manifest):
    def describe(self) -> str:
        return encode(_plugin().manifest)


class Tools(exports.Tools):
    def call(self, name: str, arguments: str) -> Any:
        return _reply("tool", name, arguments)


class Prompts(exports.Prompts):
    def get(self, name: str, arguments: str) -> Any:
        return _reply("prompt", name, arguments)


class Resources(exports.Resources):
    def read(self, name: str, uri: str, variables: str) -> Any:
        return _reply("resource", name, variables)


class Completions(exports.Completions):
    def complete(self, request: str) -> list[str]:
        return list(_export(lambda plugin: plugin.complete(json.loads(request))))


class Adapter(exports.Adapter):
    def fetch(self, dataset: str, query: str, cursor: str | None) -> str:
        page = _export(lambda plugin: plugin.fetch(dataset, json.loads(query), cursor))
        return encode({name: value for name, value in vars(page).items() if value is not None})
