"""The call in progress."""

import json
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ._host import host

Level = Literal["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]


class Day(NamedTuple):
    """A calendar day in some time zone, and when the next begins."""

    date: date
    ends_at: datetime


def tenant_id() -> str:
    """The calling tenant's id, which is never given to another tenant."""
    return host().tenant_id()


def request_id() -> str:
    """This call's id, as in the audit log."""
    return host().request_id()


def client_capabilities() -> dict[str, Any]:
    """The capabilities that the MCP client declared."""
    return dict(json.loads(host().client_capabilities()))


def result_budget() -> int | None:
    """How many bytes of text the caller takes in one result, if it is known to cut or refuse more. Page to fit it."""
    return host().result_budget()


def user() -> dict[str, Any] | None:
    """The `id`, `issuer`, `subject`, `name` and `groups` of the person who calls. It needs the permission `user`."""
    found: dict[str, Any] | None = json.loads(host().user())
    return found


def settings() -> dict[str, str]:
    """The fields of the tenant's connection to this plugin, less the secret ones."""
    return dict(json.loads(host().settings()))


def workspace() -> Path:
    """Where the tenant's workspace is mounted."""
    return Path(host().workspace())


def today(zone: str) -> Day:
    """Today in an IANA time zone, such as `Europe/Berlin`."""
    day, ends_at = host().today(zone)
    return Day(date.fromisoformat(day), datetime.fromisoformat(ends_at))


def log(level: Level, message: str) -> None:
    """Writes to the operator's log, and to the client if it asked for this level."""
    host().log(level, message)


def progress(done: float, total: float | None = None, message: str | None = None) -> None:
    """Tells the client how far the call is. `done` must rise each time."""
    host().progress(float(done), None if total is None else float(total), message)
