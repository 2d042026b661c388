"""Google Ads, against the protocol buffers of `google-ads`. They state every field, type and enum."""

import json
import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from google.api.error_reason_pb2 import ErrorReason
from google.protobuf import json_format

from .cases import Exchange, Source, unknown


def problems(exchanges: list[Exchange], source: Source) -> Iterator[str]:
    for exchange in exchanges:
        sdk = Sdk(exchange.path.split("/")[1])
        request = json.loads(exchange.body)
        yield from not_canonical(request, sdk.request)
        yield from sdk.query_problems(request["query"])
        if exchange.status == 200:
            yield from not_canonical(exchange.reply_json(), sdk.response)
        else:
            failure = exchange.reply_json()["error"]["details"][0]
            yield from unknown("error type", [failure.pop("@type")], [f"type.googleapis.com/{sdk.failure_name}"])
            yield from not_canonical(failure, sdk.failure)
    for version in re.findall(r'DEFAULT_VERSION: &str = "(\w+)"', source.text):
        yield from Sdk(version).source_problems(source)


class Sdk:
    """The messages of one API version."""

    def __init__(self, version: str) -> None:
        service = import_module(f"google.ads.googleads.{version}.services.types.google_ads_service")
        errors = import_module(f"google.ads.googleads.{version}.errors.types.errors")
        self.request, self.response = service.SearchGoogleAdsRequest.pb(), service.SearchGoogleAdsResponse.pb()
        self.failure = errors.GoogleAdsFailure.pb()
        self.failure_name = self.failure.DESCRIPTOR.full_name
        self.row, self.error_code = service.GoogleAdsRow.pb().DESCRIPTOR, errors.ErrorCode.pb().DESCRIPTOR

    def field(self, path: str) -> Any:
        """The descriptor of a GAQL field such as `campaign.status`, or None."""
        message, field = self.row, None
        for name in path.split("."):
            field = message.fields_by_name.get(name) if message else None
            if field is None:
                return None
            message = field.message_type
        return field

    def unknown_fields(self, what: str, paths: list[str]) -> Iterator[str]:
        return unknown(what, paths, [path for path in paths if self.field(path)])

    def query_problems(self, query: str) -> Iterator[str]:
        paths = fields_in(query) + re.findall(r"FROM (\w+)", query)
        yield from self.unknown_fields("GAQL field", paths)
        for path, listed in re.findall(r"([a-z_.]+) (?:=|!=|IN) (\([^)]*\)|'[^']*')", query):
            if (field := self.field(path)) and field.enum_type:
                yield from unknown(f"value of {path}", re.findall(r"'(\w+)'", listed), field.enum_type.values_by_name)

    def source_problems(self, source: Source) -> Iterator[str]:
        """Each query, each enum value that the adapter compares with, and each field that it reads."""
        queries = re.findall(r'"(SELECT [^"]*)"', source.text)
        for query in queries:
            yield from self.query_problems(query)
        fields = [self.field(path) for query in queries for path in fields_in(query)] + list(self.error_code.fields)
        values = [name for field in fields if field and field.enum_type for name in field.enum_type.values_by_name]
        yield from unknown("enum value", source.enum_values(), values + ErrorReason.keys())

        structs = re.findall(r"(?m)^\s*(?:pub struct )?([A-Z]\w+) \{([^{}]*)\}", source.text)
        members = {name: re.findall(r"(\w+): (?:\w+<)?(\w+)", body) for name, body in structs if "(" not in body}
        yield from self.unknown_fields("field that is read", list(paths_read(members, "Record")))


def fields_in(query: str) -> list[str]:
    return re.findall(r"\b[a-z_]+(?:\.[a-z_]+)+\b", query)


def paths_read(members: dict[str, list[tuple[str, str]]], struct: str) -> Iterator[str]:
    """The dotted path of each field under a struct, given each struct's fields and their types."""
    for field, kind in members[struct]:
        yield field
        if kind in members:
            yield from (f"{field}.{inner}" for inner in paths_read(members, kind))


def not_canonical(sent: Any, message: Any) -> Iterator[str]:
    """The parser also takes snake case and bare 64-bit numbers, so what was sent must equal what Google would write."""
    try:
        canonical = json_format.MessageToDict(json_format.ParseDict(sent, message()))
    except json_format.ParseError as error:
        yield str(error).splitlines()[0]
        return
    yield from differences(sent, canonical, message.DESCRIPTOR.name)


def differences(sent: Any, canonical: Any, path: str) -> Iterator[str]:
    if isinstance(sent, dict) and isinstance(canonical, dict):
        for key, value in sent.items():
            yield from differences(value, canonical.get(key), f"{path}.{key}")
    elif isinstance(sent, list) and isinstance(canonical, list):
        for pair in zip(sent, canonical, strict=True):
            yield from differences(pair[0], pair[1], path)
    elif sent != canonical:
        yield f"{path} is {sent!r}, where Google would write {canonical!r}"
