import json
import random
import unittest
from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from typing import Annotated, Literal, NotRequired, TypedDict

from mortise import Error, Plugin
from mortise._types import encode


class Size(Enum):
    SMALL = "s"
    LARGE = "l"


class Note(TypedDict):
    text: str
    pinned: NotRequired[bool]


@dataclass
class Node:
    size: Size
    day: date | None = None
    place: tuple[float, str] = (0.0, "")
    children: "list[Node]" = field(default_factory=list)


def plugin_with(hint):
    def echo(value):
        return value

    echo.__annotations__ = {"value": hint}
    plugin = Plugin("test")
    plugin.tool(echo)
    return plugin


def schema_of(hint):
    return plugin_with(hint).manifest["tools"][0]["inputSchema"]["properties"]["value"]


def received(hint, value):
    return plugin_with(hint).run("tool", "echo", {"value": value})


class SchemaTest(unittest.TestCase):
    def test_each_kind_of_hint(self):
        note = {"text": {"type": "string"}, "pinned": {"type": "boolean"}}
        for hint, schema in [
            (Literal["a", "b"], {"type": "string", "enum": ["a", "b"]}),
            (Size, {"type": "string", "enum": ["s", "l"]}),
            (int | None, {"anyOf": [{"type": "integer"}, {"type": "null"}]}),
            (list[date], {"type": "array", "items": {"type": "string", "format": "date"}}),
            (tuple[int, ...], {"type": "array", "items": {"type": "integer"}}),
            (dict[str, float], {"type": "object", "additionalProperties": {"type": "number"}}),
            (Annotated[int, "Days.", {"minimum": 1}], {"type": "integer", "description": "Days.", "minimum": 1}),
            (Note, {"type": "object", "properties": note, "required": ["text"]}),
        ]:
            self.assertEqual(schema_of(hint), schema)

    def test_a_recursive_class_ends(self):
        self.assertEqual(schema_of(Node)["properties"]["children"], {"type": "array", "items": {"type": "object"}})

    def test_a_docstring_describes_the_tool_and_its_arguments(self):
        plugin = Plugin("test")

        @plugin.tool
        def find(query: str, limit: int = 5):
            """Finds things.

            Args:
                query (str): What to find,
                    such as: a key.
                limit: How many.

            Returns nothing.
            """

        [tool] = plugin.manifest["tools"]
        self.assertEqual(tool["description"], "Finds things.\n\nReturns nothing.")
        self.assertEqual(tool["inputSchema"]["required"], ["query"])
        self.assertEqual(
            tool["inputSchema"]["properties"],
            {
                "query": {"type": "string", "description": "What to find, such as: a key."},
                "limit": {"type": "integer", "default": 5, "description": "How many."},
            },
        )

    def test_optional_permissions_have_the_manifests_key(self):
        plugin = Plugin("test", optional_permissions={"http": ["https://*"]})
        self.assertEqual(plugin.manifest["optionalPermissions"], {"http": ["https://*"]})

    def test_what_cannot_be_a_tool_says_why(self):
        self.assertRaisesRegex(TypeError, "`name` of `<lambda>`", Plugin("test").tool, lambda name: name)
        self.assertRaisesRegex(TypeError, "no JSON form", schema_of, dict[int, str])

    def test_a_tool_can_have_a_view_or_be_only_for_one(self):
        def show() -> str:
            return ""

        plugin = Plugin("test")
        plugin.tool(view="ui://a/b")(show)
        plugin.tool(name="pan", view_only=True)(show)
        shown, hidden = (tool["_meta"]["ui"] for tool in plugin.manifest["tools"])
        self.assertEqual([shown, hidden], [{"resourceUri": "ui://a/b"}, {"visibility": ["app"]}])

    def test_prompts_and_resources_take_only_what_they_can_be_given(self):
        def by_number(id: int): ...

        def by_text(id: date, size: Size | None = None): ...

        Plugin("test").prompt(by_text)
        for uri in ["notes://{id}", "notes://{+id}"]:
            Plugin("test").resource(uri)(by_text)
        self.assertRaisesRegex(TypeError, "`id` of `by_number`", Plugin("test").prompt, by_number)
        self.assertRaisesRegex(TypeError, "`id` of `by_number`", Plugin("test").resource("notes://{id}"), by_number)
        self.assertRaisesRegex(TypeError, "no such variable", Plugin("test").resource("notes://{key}"), by_text)


class ArgumentTest(unittest.TestCase):
    def test_random_values_arrive_as_their_types(self):
        dice = random.Random(1)

        def node(depth):
            day = dice.choice([None, date.fromordinal(dice.randint(1, 800_000))])
            children = [node(depth - 1) for _ in range(dice.randint(0, depth))]
            return Node(dice.choice(list(Size)), day, (dice.random(), chr(dice.randint(0, 0xD000))), children)

        for _ in range(100):
            value = node(3)
            self.assertEqual(received(Node, json.loads(encode(value))), value)

    def test_a_union_keeps_the_value_that_was_sent(self):
        for hint, value in [
            (float | int, 2**53 + 1),
            (int | float, 1.5),
            (int | bool, True),
            (Literal[1] | bool, True),
        ]:
            self.assertEqual(repr(received(hint, value)), repr(value))
        self.assertEqual(received(Node | Note, {"text": "a"}), {"text": "a"})
        self.assertEqual(repr(received(int, 2.0)), "2")

    def test_a_value_that_does_not_fit_names_its_place(self):
        with self.assertRaisesRegex(Error, "`value`: `day`: .*02-30") as raised:
            received(Node, {"size": "s", "day": "2026-02-30"})
        self.assertEqual(raised.exception.code, "invalid_arguments")
