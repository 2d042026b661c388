"""Ordinary Python, as tools. The tests add it to the adapter's template, so that it costs no build of its own."""

import asyncio
import os
import random
import urllib.request
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata, resources
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import aiohttp
import httpx
import requests
import urllib3
from popular import PACKAGES
from pydantic import BaseModel, Field, HttpUrl, PastDatetime, field_validator, v1

from app import plugin
from mortise import Dataset, Report, ask, context, http, kv, platform

plugin.manifest["permissions"] |= {"env": ["REGION"], "workspace": "write", "datasets": ["ads/*"], "accounts": True}

DICE, SEEDED = random.Random(), random.Random(1)
SESSION = requests.Session()


class Line(BaseModel):
    count: int = Field(1, ge=1)
    note: str | None = None
    dry_run: bool = False

    @field_validator("note")
    @classmethod
    def is_polite(cls, note):
        if note == "rude":
            raise ValueError("be polite")
        return note


class Visit(BaseModel):
    """Its fields need the clock, the URL parser and the regular expressions of pydantic's core."""

    when: PastDatetime
    page: HttpUrl
    city: str = Field(pattern=r"^[^0-9]+$")


class FirstVersion(v1.BaseModel):
    count: int = v1.Field(1, ge=1)


@plugin.tool
def visit(visit: Visit, older: FirstVersion) -> list[Any]:
    return [visit, older]


@dataclass
class Options:
    dry_run: bool = False


@plugin.tool
def order(line: Line, days: Annotated[int, Field(le=30)] = 7, size: int = Field(2, ge=1)) -> Line:
    return line.model_copy(update={"count": line.count * days * size})


@plugin.tool
def deploy(options: Options, build: int = 0) -> list[Any]:
    return [options.dry_run, str(build)]


@plugin.tool
def power() -> int:
    return 10**29 + 1


@plugin.tool
def draw() -> list[float]:
    return [DICE.random(), random.random(), SEEDED.random()]


@plugin.tool
def careless() -> str:
    try:
        ask.visit("page", "Open this.", "https://example.com")
    except BaseException:  # noqa: BLE001, S110
        pass
    kv.set("went on", "yes")
    return "went on"


@plugin.tool
def stored() -> list[str]:
    return kv.keys()


@plugin.tool
def rewrite(name: str) -> list[str]:
    folder = context.workspace() / "out"
    folder.mkdir()
    (folder / name).write_bytes((context.workspace() / name).read_bytes() * 2)
    return [path.name for path in folder.iterdir()]


@plugin.tool
async def answers() -> dict[str, Any]:
    import csv
    import email.utils

    async def after(seconds):
        await asyncio.sleep(seconds)
        return seconds

    here = Path(__file__).parent
    return {
        "zone": datetime(2026, 1, 2, 20, tzinfo=UTC).astimezone(ZoneInfo("Asia/Tokyo")).isoformat(),
        "codecs": [b"\x80".decode("cp1252"), "あ".encode("shift_jis").hex()],
        "late import": [next(csv.reader(['a,"b,c"'])), email.utils.parseaddr("Ada <a@b.c>")[1]],
        "computed import": __import__("color" + "sys").rgb_to_hsv(1, 0, 0)[1],
        "data": [
            resources.files("catalog").joinpath("cities.txt").read_text(),
            [path.name for path in (here / "templates").glob("*")],
        ],
        "unnamed": (here / ("unna" + "med.txt")).exists(),
        "version": metadata.version("httpx"),
        "variable": os.environ.get("REGION"),
        "async": [*await asyncio.gather(after(0.02), after(0.01)), await asyncio.to_thread(int, "3")],
    }


@plugin.tool
def packages() -> dict[str, Any]:
    return {name: use() for name, use in PACKAGES.items()}


async def with_httpx(url, body):
    async with httpx.AsyncClient(follow_redirects=True) as client:
        return (await client.post(url, content=body)).text


async def with_aiohttp(url, body):
    async with aiohttp.ClientSession() as session, session.post(url, data=body) as response:
        return await response.text()


CLIENTS = {
    "sdk": lambda url, body: http.post(url, body=body).text,
    "urllib": lambda url, body: urllib.request.urlopen(url, body).read().decode("latin-1"),
    "urllib3": lambda url, body: urllib3.request("POST", url, body=iter([body]), retries=1).data.decode("latin-1"),
    "requests": lambda url, body: SESSION.post(url, body, timeout=5).text,
    "httpx": lambda url, body: httpx.post(url, content=body, follow_redirects=True).text,
    "async httpx": lambda url, body: asyncio.run(with_httpx(url, body)),
    "aiohttp": lambda url, body: asyncio.run(with_aiohttp(url, body)),
}


@plugin.tool
def post(client: str, url: str) -> str:
    return str(CLIENTS[client](url, b"sent"))


@dataclass
class Day:
    date: str


DAYS = Dataset("ads/campaign-days@1", Day)


@plugin.account_report(Report("day_count", ttl_seconds=60, requires=[DAYS]))
def day_count(days: int) -> dict[str, int]:
    return {"days": len(list(platform.rows(DAYS, {"days": days})))}


@plugin.tool(read_only=True)
def all_accounts() -> list[Any]:
    accounts = platform.accounts("day_count")
    return [[account.platform for account in accounts], platform.run_report("day_count", {"days": 30}, accounts, 25)]
