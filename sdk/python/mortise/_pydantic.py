"""Leaves pydantic's models, types and `Field` to pydantic, in whichever major version the plugin uses."""

import copy
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

Schema = dict[str, Any]

_adapters: list[tuple[Any, "Adapter"]] = []


class Adapter:
    """A type's schema, and the function that makes a value of it or raises `ValueError`."""

    def __init__(self, schema: Schema, definitions: Schema, validate: Callable[[Any], Any]) -> None:
        self._schema, self._definitions, self._validate = schema, definitions, validate

    def schema(self) -> Schema:
        inlined: Schema = self._inlined(self._schema, ())
        return inlined

    def decode(self, value: Any, is_strict: bool) -> Any:
        if is_strict and (fault := self._dropped_or_rounded(self._schema, value)):
            raise ValueError(fault)
        try:
            return self._validate(value)
        except ValueError as error:
            faults: Any = error.errors() if hasattr(error, "errors") else [{"loc": (), "msg": str(error)}]
            places = [".".join(str(part) for part in fault["loc"] if part != "value_") for fault in faults]
            texts = [f"`{place}`: " * bool(place) + fault["msg"] for place, fault in zip(places, faults, strict=True)]
            raise ValueError("; ".join(texts[:5])) from error

    def _inlined(self, node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [self._inlined(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("allOf"), list) and len(node["allOf"]) == 1:
            return self._inlined(node["allOf"][0] | _without(node, "allOf"), within)
        if isinstance(reference := node.get("$ref"), str):
            target = {"type": "object"} if reference in within else self._target(reference)
            return self._inlined(target | _without(node, "$ref"), (*within, reference))
        # pydantic 1 writes a tuple as an older draft did. A discriminator's references would lead nowhere.
        if node.get("type") == "array" and isinstance(node.get("items"), list):
            node = _without(node, "items") | {"prefixItems": node["items"]}
        if "oneOf" in node:
            node = _without(node, "discriminator")
        return {key: item if key == "default" else self._inlined(item, within) for key, item in node.items()}

    def _target(self, reference: str) -> Schema:
        return dict(self._definitions[reference.rpartition("/")[2]])

    def _dropped_or_rounded(self, schema: Any, value: Any) -> str | None:
        """What pydantic would take without a word: a key that the model lacks, or an integer that lost digits."""
        if not isinstance(schema, dict):
            return None
        if "$ref" in schema:
            return self._dropped_or_rounded(self._target(schema["$ref"]), value)
        if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            kind = {dict: "object", list: "array", float: "integer"}.get(type(value))
            alike = [option for option in options if option.get("type", kind) in (kind, "number")]
            faults = [self._dropped_or_rounded(option, value) for option in alike]
            return faults[0] if faults and all(faults) else None
        if schema.get("type") == "integer":
            return rounded(value)
        if isinstance(value, list):
            items = schema.get("prefixItems", schema.get("items"))
            faults = list(map(self._dropped_or_rounded, items if isinstance(items, list) else repeat(items), value))
            return next(filter(None, faults), None)
        fields, others = schema.get("properties"), schema.get("additionalProperties")
        for key, item in value.items() if isinstance(value, dict) else ():
            if fields is not None and key not in fields and not others:
                return unknown(key, list(fields))
            if fault := self._dropped_or_rounded((fields or {}).get(key, others), item):
                return f"`{key}`: {fault}"
        return None


def unknown(key: str, fields: list[str]) -> str:
    return f"there is no field `{key}`. The fields are {', '.join(f'`{name}`' for name in fields)}"


def rounded(value: Any) -> str | None:
    """The host reads an integer of over 64 bits as a float, so its last digits are not the ones that were sent."""
    if isinstance(value, float) and abs(value) > 2**53:
        return f"{value!r} is too large to arrive exactly. The tool must take such a number as a `str`, and call `int` on it"
    return None


def is_field(value: Any) -> bool:
    return type(value).__name__ == "FieldInfo" and _is_pydantics(value)


def default_of(field: Any) -> Callable[[], Any] | None:
    """What makes the default of a `Field(...)`, if it has one."""
    if field.default_factory is not None:
        return lambda: field.default_factory()
    if field.default is ... or "Undefined" in type(field.default).__name__:
        return None
    return lambda: copy.deepcopy(field.default)


def adapter(hint: Any) -> Adapter | None:
    """The adapter of a type that is pydantic's to check."""
    base, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    notes = [note for note in notes if _is_pydantics(note)]
    is_first = hasattr(base, "__get_validators__") or any(hasattr(note, "update_from_config") for note in notes)
    is_second = hasattr(base, "__get_pydantic_core_schema__") or hasattr(base, "__pydantic_validator__")
    if not (notes or get_origin(hint) is not Annotated and (is_first or is_second)):
        return None
    # Hints that are equal can differ, and some cannot be hashed, so they are told apart by identity.
    known = next((made for known_hint, made in _adapters if known_hint is hint), None)
    if known is None:
        known = _of_first_version(base, notes) if is_first and not is_second else _of_second_version(base, notes)
        _adapters.append((hint, known))
    return known


def plain(value: Any) -> Any:
    """A model as JSON's own types, or None for anything else."""
    if hasattr(value, "__pydantic_serializer__"):
        return value.__pydantic_serializer__.to_python(value, mode="json", by_alias=True)
    return json.loads(value.json(by_alias=True)) if hasattr(value, "__fields_set__") else None


def _is_pydantics(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "pydantic"


def _of_second_version(base: Any, notes: list[Any]) -> Adapter:
    typed = sys.modules["pydantic"].TypeAdapter(Annotated[base, *notes] if notes else base)
    schema = typed.json_schema()
    return Adapter(schema, schema.pop("$defs", {}), lambda value: typed.validate_json(json.dumps(value)))


def _of_first_version(base: Any, notes: list[Any]) -> Adapter:
    pydantic = sys.modules.get("pydantic.v1.main") and sys.modules["pydantic.v1"] or sys.modules["pydantic"]
    if len(notes) > 1:
        raise TypeError("Write one `Field(...)` for each parameter.")
    model = pydantic.create_model("Argument", value_=(base, copy.copy(notes[0]) if notes else ...))
    # It takes a union's first type that will do, so `int | float` would turn 19.99 into 19.
    exact: dict[Any, Any] = {}
    for option in get_args(base) if get_origin(base) in (Union, UnionType) else ():
        if option in (bool, int, float, str):
            with suppress(ValueError):  # The field's bounds are for another type.
                exact[option] = pydantic.create_model("Argument", value_=(option, copy.copy(notes[0])))
            exact.setdefault(option, SimpleNamespace)
    whole = copy.deepcopy(model.schema())
    definitions = whole.get("definitions", {})
    names = pydantic.schema.get_model_name_map(pydantic.schema.get_flat_models_from_model(model))
    for inner, name in names.items():
        fields = (whole if inner is model else definitions.get(name, {})).get("properties", {})
        for field in getattr(inner, "__fields__", {}).values():
            # Its schemas leave out `None`, which a result may well hold.
            if field.alias in fields:
                fields[field.alias] = _with_none(field, fields[field.alias])
    schema = _without(whole["properties"]["value_"], "title")
    return Adapter(schema, definitions, lambda value: exact.get(type(value), model)(value_=value).value_)


def _with_none(field: Any, schema: Schema) -> Schema:
    """The schema of a field of pydantic 1, with null wherever its type has `None`."""
    parts = field.sub_fields or []
    for key in ("items", "additionalProperties", "anyOf"):
        inner = schema.get(key)
        if isinstance(inner, dict) and len(parts) == 1:
            schema = schema | {key: _with_none(parts[0], inner)}
        elif isinstance(inner, list) and len(inner) == len(parts):
            schema = schema | {key: list(map(_with_none, parts, inner))}
    if not field.allow_none or field.outer_type_ is Any:
        return schema
    described = {key: item for key, item in schema.items() if key in ("description", "default")}
    return described | {"anyOf": [_without(schema, *described), {"type": "null"}]}


def _without(schema: Schema, *keys: str) -> Schema:
    return {key: item for key, item in schema.items() if key not in keys}
