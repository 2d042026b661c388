"""Type hints as JSON Schemas, and JSON as values of those types."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from enum import Enum
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)
from uuid import UUID

from . import _pydantic

Schema = dict[str, Any]

_SCALARS = {NoneType: "null", bool: "boolean", int: "integer", float: "number", str: "string"}
_FORMATS: dict[Any, tuple[str, Callable[[str], Any]]] = {
    date: ("date", date.fromisoformat),
    datetime: ("date-time", datetime.fromisoformat),
    UUID: ("uuid", UUID),
}
_LISTS = (list, Sequence, set, frozenset, tuple)
# The classes of `annotated_types`, each with its attribute and its keywords.
_BOUNDS = {
    "Ge": ("ge", "minimum"),
    "Gt": ("gt", "exclusiveMinimum"),
    "Le": ("le", "maximum"),
    "Lt": ("lt", "exclusiveMaximum"),
    "MultipleOf": ("multiple_of", "multipleOf"),
    "MinLen": ("min_length", "minLength", "minItems", "minProperties"),
    "MaxLen": ("max_length", "maxLength", "maxItems", "maxProperties"),
}


class Mismatch(ValueError):
    """A JSON value is not of the type asked for."""


class Member(NamedTuple):
    """A parameter of a function, or a field of a dataclass or TypedDict."""

    hint: Any
    required: bool
    default: Any = None
    #: Makes the default, where Python itself would give a `Field(...)` or nothing in its place.
    make_default: Callable[[], Any] | None = None


def member(hint: Any, is_required: bool, default: Any) -> Member:
    """A member whose default, or whose hint, may hold pydantic's `Field(...)`."""
    if _pydantic.is_field(default):
        hint, is_required = Annotated[hint, default], True
    fields = list(filter(_pydantic.is_field, get_args(hint)[1:] if get_origin(hint) is Annotated else ()))
    if any(field.alias for field in fields):
        raise TypeError("`Field(alias=...)` works only in a model. Give the parameter that name.")
    if is_required and (make_default := next(filter(None, map(_pydantic.default_of, fields)), None)):
        return Member(hint, False, None, make_default)
    return Member(hint, is_required, None if is_required else default)


def schema(hint: Any, within: tuple[Any, ...] = ()) -> Schema:
    """The schema of a type. `within` holds the classes being described, where a recursive one ends."""
    hint, kind, arguments = _parts(hint)
    adapter = _pydantic.adapter(hint)
    if kind is Annotated:
        described = adapter.schema() if adapter else schema(arguments[0], within)
        for note in arguments[1:]:
            described |= _keywords(note, described.get("type"))
        return described
    if adapter:
        return adapter.schema()
    if hint is Any:
        return {}
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    if kind in _FORMATS:
        return {"type": "string", "format": _FORMATS[kind][0]}
    if choices := _choices(hint):
        types = {_SCALARS[type(value)] for value in choices}
        return ({"type": types.pop()} if len(types) == 1 else {}) | {"enum": list(choices)}
    if kind is Union:
        return {"anyOf": [schema(option, within) for option in arguments]}
    if _is_fixed_tuple(kind, arguments):
        items = [schema(item, within) for item in arguments]
        return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
    if kind in _LISTS:
        return {"type": "array", "items": schema(arguments[0], within) if arguments else {}}
    if kind in (dict, Mapping) and arguments[:1] in ((), (str,)):
        return {"type": "object", "additionalProperties": schema(arguments[1], within) if arguments else {}}
    if (members := _members(hint)) is not None:
        return {"type": "object"} if hint in within else object_schema(members, (*within, hint))
    raise TypeError(f"{hint!r} has no JSON form. Use a scalar, Literal, Enum, list, dict, dataclass or TypedDict.")


def _keywords(note: Any, kind: str | None) -> Schema:
    """What a note in `Annotated` adds to the schema of its type, which the host then enforces."""
    package, name = type(note).__module__.partition(".")[0], type(note).__name__
    if isinstance(note, dict) or package == "pydantic":
        return note if isinstance(note, dict) else {}
    if isinstance(text := getattr(note, "documentation", note), str):
        return {"description": text}
    if package == "annotated_types" and name in ("Interval", "Len"):
        return {keyword: value for part in note for keyword, value in _keywords(part, kind).items()}
    if package == "annotated_types" and name in _BOUNDS:
        attribute, *keywords = _BOUNDS[name]
        if len(keywords) > 1 and kind in (sized := ("string", "array", "object")):
            keywords = [keywords[sized.index(kind)]]
        if isinstance(bound := getattr(note, attribute), int | float):
            return dict.fromkeys(keywords, bound)
    raise TypeError(f"Nothing would enforce {note!r}. Check it in the function, or write a dict of schema keywords.")


def object_schema(members: dict[str, Member], within: tuple[Any, ...] = ()) -> Schema:
    properties = {name: schema(member.hint, within) for name, member in members.items()}
    for name, member in members.items():
        if member.default is not None:
            properties[name]["default"] = json.loads(encode(member.default))
    required = [name for name, member in members.items() if member.required]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def form_schema(hint: Any) -> Schema:
    """MCP allows each field of a form one type, so `str | None` becomes `str`."""
    form = schema(hint)
    for field in form["properties"].values():
        field |= next((option for option in field.pop("anyOf", []) if option != {"type": "null"}), {})
    return form


def decode(hint: Any, value: Any, is_strict: bool = True) -> Any:
    """A JSON value as the type that the hint names. Unless `is_strict`, keys that a class lacks are left out."""
    if type(value) is hint:
        return value
    hint, kind, arguments = _parts(hint)
    if adapter := _pydantic.adapter(hint):
        try:
            return adapter.decode(value, is_strict)
        except ValueError as error:
            raise Mismatch(str(error)) from error
    if kind is Annotated:
        return decode(arguments[0], value, is_strict)
    if kind is int and (fault := _pydantic.rounded(value)):
        raise Mismatch(fault)
    if hint is Any or (kind in _SCALARS and type(value) is kind):
        return value
    if kind in (int, float) and type(value) in (int, float) and (kind is float or value == int(value)):
        return kind(value)
    if kind in _FORMATS and isinstance(value, str):
        try:
            return _FORMATS[kind][1](value)
        except ValueError as error:
            raise Mismatch(f"{value!r} is not a {_FORMATS[kind][0]}") from error
    if type(value) in _SCALARS and value in (choices := _choices(hint)):
        return choices[value]
    if kind is Union:
        if type(value) in arguments:
            return value
        faults = []
        for option in arguments:
            try:
                return decode(option, value, is_strict)
            except Mismatch as error:
                faults += [] if option is NoneType else [str(error)]
        raise Mismatch(", or ".join(faults))
    if isinstance(value, list) and _is_fixed_tuple(kind, arguments):
        if len(value) == len(arguments):
            return tuple(decode(part, item, is_strict) for part, item in zip(arguments, value, strict=True))
    elif isinstance(value, list) and kind in _LISTS:
        items = [decode(arguments[0] if arguments else Any, item, is_strict) for item in value]
        return items if kind is Sequence else kind(items)
    if isinstance(value, dict) and kind in (dict, Mapping):
        return {key: decode(arguments[1] if arguments else Any, item, is_strict) for key, item in value.items()}
    if isinstance(value, dict) and (members := _members(hint)) is not None:
        # A misspelt key must not be dropped: `dryRun` for `dry_run` would run the tool for real.
        if is_strict and (others := [key for key in value if key not in members]):
            raise Mismatch(_pydantic.unknown(others[0], list(members)))
        return hint(**decode_members(members, value, is_strict))
    raise Mismatch(f"{json.dumps(value)[:80]} is not a {getattr(hint, '__name__', hint)}")


def decode_members(members: dict[str, Member], values: dict[str, Any], is_strict: bool = True) -> dict[str, Any]:
    decoded = {}
    for name, member in members.items():
        try:
            # The host drops a null argument, so a missing one that has no default is None where that fits.
            if name in values or member.required:
                decoded[name] = decode(member.hint, values.get(name), is_strict)
            elif member.make_default:
                decoded[name] = member.make_default()
        except Mismatch as error:
            raise Mismatch(f"`{name}`: {error}" if name in values else f"`{name}` is missing") from error
    return decoded


def encode(value: Any) -> str:
    """Any value whose type has a schema, as JSON text."""
    return _ENCODER.encode(value)


def _plain(value: Any) -> Any:
    if (model := _pydantic.plain(value)) is not None:
        return model
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, set | frozenset):
        return list(value)
    raise TypeError(f"A {type(value).__name__} has no JSON form.")


_ENCODER = json.JSONEncoder(default=_plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def _parts(hint: Any) -> tuple[Any, Any, tuple[Any, ...]]:
    """A hint without its wrappers, its unsubscripted type, and its subscripts."""
    kind = get_origin(hint)
    if kind in (Required, NotRequired):
        return _parts(get_args(hint)[0])
    # `type X = ...` and `NewType`.
    for wrapped in ("__value__", "__supertype__"):
        if kind is None and hasattr(hint, wrapped):
            return _parts(getattr(hint, wrapped))
    hint = NoneType if hint is None else hint
    return hint, Union if kind is UnionType else kind or hint, get_args(hint)


def _is_fixed_tuple(kind: Any, arguments: tuple[Any, ...]) -> bool:
    return kind is tuple and bool(arguments) and arguments[-1] is not ...


def _choices(hint: Any) -> dict[Any, Any]:
    """The JSON values of a Literal or an Enum, each with what it stands for."""
    if isinstance(hint, type) and issubclass(hint, Enum):
        return {choice.value: choice for choice in hint}
    return {choice: choice for choice in get_args(hint)} if get_origin(hint) is Literal else {}


def _members(hint: Any) -> dict[str, Member] | None:
    return _members_of_class(hint) if isinstance(hint, type) else None


@functools.cache
def _members_of_class(hint: Any) -> dict[str, Member] | None:
    if is_typeddict(hint):
        hints = get_type_hints(hint, include_extras=True)
        return {
            name: Member(inner, name in hint.__required_keys__ and get_origin(inner) is not NotRequired)
            for name, inner in hints.items()
        }
    if not dataclasses.is_dataclass(hint):
        return None
    hints, missing = get_type_hints(hint, include_extras=True), dataclasses.MISSING
    return {
        field.name: member(
            hints[field.name],
            field.default is missing and field.default_factory is missing,
            None if field.default is missing else field.default,
        )
        for field in dataclasses.fields(hint)
        if field.init
    }
