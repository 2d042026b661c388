"""A report's way to the adapter that the call names, and a tool's way to all of its caller's accounts."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from . import _types
from ._host import host
from .errors import Error
from .results import Page

Row = TypeVar("Row")


@dataclass(frozen=True)
class Dataset(Generic[Row]):
    """A dataset, such as `ads/campaign-days@1`, and a class with those of its fields that a report reads."""

    id: str
    row: type[Row]


@dataclass(frozen=True)
class Report:
    """Makes a tool a report. The host adds the `platform` and `account` arguments, checks the rows and caches the result."""

    type: str
    ttl_seconds: int
    #: What an adapter must supply. Of a tuple, any one will do.
    requires: Sequence[Dataset[Any] | tuple[Dataset[Any], ...]]
    #: What the report reads where there is one.
    optional: Sequence[Dataset[Any]] = ()

    def entry(self) -> dict[str, Any]:
        """The report as the manifest has it."""

        def needs(datasets: Sequence[Dataset[Any]]) -> list[dict[str, Any]]:
            return [{"dataset": dataset.id, "rowSchema": _types.schema(dataset.row)} for dataset in datasets]

        requires = [needs(group if isinstance(group, tuple) else [group]) for group in self.requires]
        return {
            "type": self.type,
            "ttlSeconds": self.ttl_seconds,
            "requires": requires,
            "optional": needs(self.optional),
        }


@dataclass(frozen=True)
class Account:
    """One of the caller's accounts: an adapter's name, and a connection's if it takes one."""

    platform: str
    account: str | None


def name() -> str | None:
    """The adapter's name, for messages. None outside a report."""
    return host().platform_name()


def supplies(dataset: Dataset[Any]) -> bool:
    """Whether the adapter lists this dataset."""
    return host().platform_supplies(dataset.id)


def pages(dataset: Dataset[Any], query: Any) -> Iterator[Page]:
    """Every page, fetched as it is needed."""
    cursor = None
    while True:
        page = json.loads(host().platform_fetch(dataset.id, _types.encode(query), cursor))
        found = [_types.decode(dataset.row, row, is_strict=False) for row in page["rows"]]
        yield Page(found, cursor := page.get("next"), page.get("meta", {}), page.get("notes", []))
        if cursor is None:
            return


def rows(dataset: Dataset[Row], query: Any) -> Iterator[Row]:
    """The rows of every page."""
    return (row for page in pages(dataset, query) for row in page.rows)


def accounts(report: str) -> list[Account]:
    """The caller's accounts that can serve one of the plugin's account reports. It needs the permission `accounts`."""
    return [Account(found["platform"], found["account"]) for found in json.loads(host().platform_accounts(report))]


def run_report(report: str, arguments: Any, accounts: Sequence[Account], patience_seconds: int) -> list[Any]:
    """Runs an account report on up to 1,000 accounts at once. Gives each one's result, or its `Error`, in order."""
    sent = _types.encode(arguments), _types.encode(list(accounts))
    results = json.loads(host().platform_run_report(report, *sent, patience_seconds))
    return [Error(result["error"], result["message"]) if "error" in result else result["data"] for result in results]
