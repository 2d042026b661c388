"""SQL on the tenant's database. The host holds the URL and the password.

Ask for it with `permissions={"sql": "read"}`, or `"write"`.
"""

import json
import math
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ._host import host


@dataclass
class Rows:
    """A statement's result. Decimals, times, bytes as base64, and integers past 2^53 are strings."""

    columns: list[str] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    truncated: bool = False
    rows_affected: int | None = None
    last_insert_id: int | str | None = None

    def records(self) -> list[dict[str, Any]]:
        """Each row by its columns' names. Of two columns with one name, the last is kept."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def run(
    statement: str,
    parameters: Sequence[Any] = (),
    *,
    write: bool = False,
    max_rows: int | None = None,
    max_bytes: int | None = None,
    prepare_only: bool = False,
) -> Rows:
    """Runs one statement, as a transaction of its own. Write `$1`, `$2` and so on for its parameters.

    Without `write` it must be a query. With `prepare_only` the database checks it, and does not run it.
    """
    options = {"write": write, "maxRows": max_rows, "maxBytes": max_bytes, "prepareOnly": prepare_only}
    found = json.loads(
        host().sql_run(statement, json.dumps([_bound(item) for item in parameters]), json.dumps(options))
    )
    return Rows(
        found["columns"], found["rows"], found["truncated"], found.get("rowsAffected"), found.get("lastInsertId")
    )


def dialect() -> str:
    """The dialect of the tenant's database: `postgresql`, `mysql` or `sqlite`. MariaDB counts as `mysql`."""
    return host().sql_dialect()


def _bound(value: Any) -> Any:
    """A dict is bound as its JSON, and what JSON lacks, such as a date or a UUID, as its text."""
    if isinstance(value, bytes | bytearray):
        return {"base64": b64encode(value).decode()}
    if isinstance(value, Decimal) and value.is_finite():
        return {"decimal": format(value, "f")}
    if isinstance(value, list | tuple):
        return [_bound(item) for item in value]
    if isinstance(value, dict) or (isinstance(value, float) and not math.isfinite(value)):
        return json.dumps(value)
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)
