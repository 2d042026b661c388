"""A stand-in host for unit tests.

with Host(http=lambda request: Response(200, b"sunny")):
    assert http.get("https://example.com").text == "sunny"
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

from . import _host, ask
from ._sandbox import http_clients
from ._sandbox.patches import Patches
from ._types import encode
from .errors import Error
from .http import Response
from .process import Output
from .sql import Rows


@dataclass
class Request:
    """What the plugin sent."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes


class Host:
    """What the imports answer inside a `with` block. What is not given is denied. `kv` and `storage` are in memory.

    `http` also answers `requests`, `httpx` and the other clients. `datasets` has the rows of each dataset by its id.
    """

    def __init__(
        self,
        *,
        http: Callable[[Request], Response] | None = None,
        settings: dict[str, str] | None = None,
        workspace: str | None = None,
        today: date | None = None,
        answers: dict[str, Any] | None = None,
        result_budget: int | None = None,
        user: dict[str, Any] | None = None,
        sql: Callable[[str, list[Any]], Rows] | None = None,
        dialect: str = "postgresql",
        datasets: dict[str, list[Any]] | None = None,
        commands: Callable[[list[str]], Output] | None = None,
    ) -> None:
        self._http, self._settings, self._workspace = http, settings, workspace
        self._today, self._answers = today or date.today(), answers or {}
        self._result_budget, self._staged = result_budget, b""
        self._user = user
        self._sql, self._dialect = sql, dialect
        self._datasets, self._commands = datasets or {}, commands
        self.stored: dict[str, bytes] = {}
        self.values: dict[str, bytes] = {}
        self.logs: list[tuple[str, str]] = []
        self.steps: list[tuple[float, float | None, str | None]] = []

    def __enter__(self) -> Self:
        _host.installed, self._patches = self, Patches(http_clients.PATCHES)
        return self

    def __exit__(self, *exception: object) -> None:
        _host.installed = ask._remembered = ask._unanswered = None
        self._patches.undo()

    def tenant_id(self) -> str:
        return "test-tenant"

    def request_id(self) -> str:
        return "test-request"

    def client_capabilities(self) -> str:
        return "{}"

    def result_budget(self) -> int | None:
        return self._result_budget

    def user(self) -> str:
        return json.dumps(self._user)

    def settings(self) -> str:
        if self._settings is None:
            raise Error("not_connected", "Give this test's Host some `settings`.")
        return json.dumps(self._settings)

    def workspace(self) -> str:
        if self._workspace is None:
            raise Error("denied", "Give this test's Host a `workspace`.")
        return self._workspace

    def today(self, zone: str) -> tuple[str, str]:
        return str(self._today), f"{self._today + timedelta(days=1)}T00:00:00Z"

    def log(self, level: str, message: str) -> None:
        self.logs.append((level, message))

    def progress(self, done: float, total: float | None, message: str | None) -> None:
        self.steps.append((done, total, message))

    def answer(self, id: str) -> str | None:
        return json.dumps(self._answers[id]) if id in self._answers else None

    def approval(self, id: str) -> str | None:
        return self.answer(id)

    def state(self) -> str | None:
        return ask._remembered

    def get(self, key: str) -> bytes | None:
        return self.values.get(key)

    def set(self, key: str, value: bytes) -> None:
        self.values[key] = value

    def delete(self, key: str) -> None:
        self.values.pop(key, None)

    def keys(self, prefix: str) -> list[str]:
        return sorted(key for key in self.values if key.startswith(prefix))

    def storage_get(self, key: str) -> bytes | None:
        return self.stored.get(key)

    def storage_set(self, key: str, value: bytes) -> None:
        self.stored[key], self._staged = self._staged + value, b""

    def storage_stage(self, part: bytes) -> None:
        self._staged += part

    def sql_run(self, statement: str, parameters: str, options: str) -> str:
        if self._sql is None:
            raise Error("denied", "Give this test's Host an `sql` function.")
        found = self._sql(statement, json.loads(parameters))
        changes = {"rowsAffected": found.rows_affected, "lastInsertId": found.last_insert_id}
        return json.dumps({"columns": found.columns, "rows": found.rows, "truncated": found.truncated, **changes})

    def sql_dialect(self) -> str:
        return self._dialect

    def platform_name(self) -> str | None:
        return "test-platform" if self._datasets else None

    def platform_supplies(self, dataset: str) -> bool:
        return dataset in self._datasets

    def platform_fetch(self, dataset: str, query: str, cursor: str | None) -> str:
        if dataset not in self._datasets:
            raise Error("unsupported", f"Give this test's Host the rows of `{dataset}` in `datasets`.")
        return encode({"rows": self._datasets[dataset]})

    def platform_accounts(self, report: str) -> str:
        raise Error("denied", "A test's Host has no accounts. Test the account report by itself.")

    def platform_run_report(self, report: str, arguments: str, accounts: str, patience_seconds: int) -> str:
        return self.platform_accounts(report)

    def process_start(self, command: list[str], directory: str | None) -> Callable[[], tuple[int, str, str, bool]]:
        if self._commands is None:
            raise Error("denied", "Give this test's Host a `commands` function.")
        output = self._commands(command)
        return lambda: (output.exit_code, output.stdout, output.stderr, output.truncated)

    def send(self, method: str, url: str, headers: _host.Headers, body: bytes) -> tuple[int, _host.Headers, bytes]:
        if self._http is None:
            raise Error("denied", "Give this test's Host an `http` function.")
        response = self._http(Request(method, url, dict(headers), body))
        return response.status, list(response.headers.items()), response.body
