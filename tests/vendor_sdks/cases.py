"""What the checks are given: recorded exchanges, and an adapter's source."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass
class Exchange:
    """One request of an adapter, and what the fake answered."""

    method: str
    path: str
    query: dict[str, str]
    body: str
    status: int
    reply: str

    def reply_json(self) -> Any:
        return json.loads(self.reply)


class Source:
    """The Rust source of an adapter, without its comments and unit tests."""

    def __init__(self, files: list[str]) -> None:
        self.text = re.sub(r"(?m)^\s*//.*$", "", "\n".join(file.split("#[cfg(test)]")[0] for file in files))

    def enum_values(self) -> set[str]:
        """Every string that is written like a platform's enum value, such as "ENABLED"."""
        return set(re.findall(r'"([A-Z_]{4,})"', self.text))

    def fields_read(self) -> Iterator[str]:
        """The fields that are read from JSON into a struct, other than the connection's own settings."""
        structs = re.findall(
            r"Deserialize\)\]\n(?:#[^\n]*\n)*(?:pub )?struct (\w+)[^{]*\{(.*?)\n\}", self.text, re.DOTALL
        )
        for name, body in structs:
            body = re.sub(r"#\[serde\((?:skip|flatten)\)\]\n.*", "", body)
            if name != "Settings":
                yield from re.findall(r"(?m)^\s*(?:pub )?(\w+): ", body)
                yield from re.findall(r'alias = "(\w+)"', body)


def unknown(what: str, names: Iterable[object], known: Iterable[object]) -> Iterator[str]:
    """A problem for each of `names` that is not `known`."""
    for name in set(names) - set(known):
        yield f"unknown {what}: {name}"
