"""One ordinary use of each package in the manual's table. The HTTP clients and pydantic are in everyday.py."""

import io
from datetime import datetime
from pathlib import Path

import arrow
import attrs
import jinja2
import jsonschema
import markdown
import marshmallow
import pytz
import yaml
from bs4 import BeautifulSoup
from dateutil import parser, tz
from markdown_it import MarkdownIt
from ruamel.yaml import YAML
from tabulate import tabulate

POSITIVE = {"$ref": "#/definitions/positive", "definitions": {"positive": {"minimum": 1}}}


@attrs.define
class Point:
    x: int = attrs.field(converter=int)


class User(marshmallow.Schema):
    email = marshmallow.fields.Email()


def with_comments():
    keeping, out = YAML(), io.StringIO()
    keeping.dump(keeping.load("a: 1 # one\n"), out)
    return out.getvalue()


def letter():
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    return jinja2.Environment(loader=loader, autoescape=True).get_template("letter.txt").render(name="<Ada>")


PACKAGES = {
    "arrow": lambda: arrow.get("2026-01-02T20:00Z").to("Asia/Tokyo").format("D MMMM HH:mm", locale="de"),
    "attrs": lambda: attrs.asdict(Point("1")),
    "beautifulsoup4": lambda: BeautifulSoup("<p><a href=/x>&eacute;</a>", "html.parser").select_one("p > a").text,
    "jinja2": letter,
    "jsonschema": lambda: [error.message for error in jsonschema.Draft7Validator(POSITIVE).iter_errors(0)],
    "markdown": lambda: markdown.markdown("```\na\n```", extensions=["fenced_code"]),
    "markdown-it-py": lambda: MarkdownIt().render("*a*"),
    "marshmallow": lambda: User().validate({"email": "a"}),
    "python-dateutil": lambda: parser.parse("2 Jan 2026 8pm UTC").astimezone(tz.gettz("Asia/Tokyo")).isoformat(),
    "pytz": lambda: datetime(2026, 7, 1, tzinfo=pytz.utc).astimezone(pytz.timezone("Europe/Berlin")).isoformat(),
    "pyyaml": lambda: yaml.safe_load("a: [1, yes]"),
    "ruamel.yaml": with_comments,
    "tabulate": lambda: tabulate([["a", 1]], tablefmt="plain"),
}
