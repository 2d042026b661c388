import asyncio
import io
import os
import random
import tempfile
import unittest
import urllib.error
import urllib.request
import zipfile
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from unittest import mock

import annotated_types
import pydantic
import pydantic.v1
from test_functions import plugin_with, received, schema_of

from mortise import Dataset, Error, Plugin, _wheels, platform, process
from mortise._sandbox import contents
from mortise._sandbox.top_level import TopLevel
from mortise._types import encode
from mortise.http import Response
from mortise.testing import Host


@dataclass
class Options:
    dry_run: bool = False


def folder_with(test, files):
    root = Path(test.enterContext(tempfile.TemporaryDirectory()))
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return str(root)


class ArgumentTest(unittest.TestCase):
    def test_no_key_or_digit_is_lost(self):
        self.assertRaisesRegex(Error, "no field `dryRun`.*`dry_run`", received, Options | None, {"dryRun": True})
        self.assertRaisesRegex(Error, "too large to arrive exactly", received, list[int], [1e29])
        self.assertEqual(received(int, 2**64 - 1), 2**64 - 1)

    def test_a_bound_is_listed_or_refused(self):
        bounded = Annotated[int, annotated_types.Interval(ge=1, lt=5)]
        self.assertEqual(schema_of(bounded), {"type": "integer", "minimum": 1, "exclusiveMaximum": 5})
        self.assertEqual(schema_of(Annotated[str, annotated_types.MinLen(1)]), {"type": "string", "minLength": 1})
        self.assertRaisesRegex(
            TypeError, "Nothing would enforce", schema_of, Annotated[str, annotated_types.Predicate(bool)]
        )

    def test_both_versions_of_pydantic_describe_and_check(self):
        for version in [pydantic, pydantic.v1]:
            with self.subTest(version.VERSION):
                self.check_pydantic(version)

    def check_pydantic(self, version):
        class Inner(version.BaseModel):
            dry_run: bool = version.Field(False, alias="dryRun")

        class Line(version.BaseModel):
            count: int = version.Field(1, ge=1)
            inner: list[Inner | None] | None = None

        def scale(size: int = version.Field(2, ge=1), limit: Annotated[int, version.Field(le=9)] = 3):
            return size * limit

        self.assertEqual(schema_of(Line)["properties"]["count"]["minimum"], 1)
        self.assertNotIn("$ref", encode(plugin_with(Line).manifest))
        self.assertEqual(encode(received(Line, {"inner": [{}]})), '{"count":1,"inner":[{"dryRun":false}]}')
        self.assertRaisesRegex(Error, "`count`: .* equal to 1", received, Line, {"count": 0})
        self.assertRaisesRegex(Error, "no field `dry`", received, Line, {"inner": [None, {"dry": True}]})
        pair = Annotated[tuple[int, Inner], version.Field(description="A pair.")]
        self.assertRaisesRegex(Error, "no field `dry`", received, pair, [1, {"dry": True}])
        self.assertIn({"type": "null"}, schema_of(Line)["properties"]["inner"]["anyOf"][0]["items"]["anyOf"])
        self.assertEqual(received(Annotated[int | float, version.Field(gt=0)], 19.99), 19.99)
        plugin = Plugin("test")
        plugin.tool(scale)
        self.assertNotIn("required", plugin.manifest["tools"][0]["inputSchema"])
        self.assertEqual(plugin.run("tool", "scale", {}), 6)
        self.assertRaisesRegex(Error, "`limit`: .* equal to 9", plugin.run, "tool", "scale", {"limit": 10})

    def test_an_async_tool_runs_to_its_end(self):
        async def later(text: str):
            return await asyncio.sleep(0, text)

        plugin = Plugin("test")
        plugin.tool(later)
        self.assertEqual(plugin.run("tool", "later", {"text": "a"}), "a")


class ImportTest(unittest.TestCase):
    def test_text_is_read_in_the_encoding_that_the_reply_names(self):
        for body, content_type in [
            (b"\xe9\x80", "text/plain; charset=ISO-8859-1"),
            (b"\xe9\x80", "text/plain"),
            ("é€".encode(), "text/plain; charset=rot13"),
            ("é€".encode("utf-16"), "text/plain; charset=utf-8"),
            (b'<meta charset="iso-8859-15">\xe9\xa4', "text/html"),
        ]:
            self.assertEqual(Response(200, body, {"content-type": content_type}).text[-2:], "é€", content_type)

    def test_utf_8_outlasts_a_cut_and_in_json_a_wrong_header(self):
        self.assertEqual(Response(200, "é€".encode()[:-1]).text, "é\ufffd")
        for body in ['"é"'.encode(), b'"\xe9"']:
            self.assertEqual(Response(200, body, {"content-type": "application/json; charset=latin1"}).json(), "é")

    def test_the_standard_client_reaches_a_tests_host(self):
        def answer(request):
            if request.url.endswith("down"):
                raise Error("network", "No route.")
            return Response(200, request.url.encode() + request.body)

        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with Host(http=answer):
            self.assertEqual(
                opener.open("https://a.example:8443/b?c", iter([b"d", b"e"])).read(), b"https://a.example:8443/b?cde"
            )
            self.assertRaisesRegex(OSError, "No route", opener.open, "http://a.example/down")

    def test_a_report_reads_only_the_fields_that_it_names_and_a_command_is_words(self):
        with Host(
            datasets={"a/b@1": [{"dry_run": True, "more": 1}]}, commands=lambda words: process.Output(len(words))
        ):
            self.assertEqual(list(platform.rows(Dataset("a/b@1", Options), {})), [Options(True)])
            self.assertEqual(process.run(["a", "b"]).exit_code, 2)
            self.assertRaisesRegex(TypeError, "list of words", process.run, "a b")


class BuildTest(unittest.TestCase):
    def test_a_project_carries_what_its_code_imports_or_names(self):
        app = "import helper\ndef f():\n    import late.part\n    try: import maybe\n    finally: d['keys'], '.env', '*.json', '/keys', 'keys.a', 'rows.csv'"
        carried = {"app.py": app, "helper.py": "open('./data/a')", "data/a": "", "data/b/c": "", "rows.csv": ""}
        others = {"keys/a": "", ".env": "", "data/.b": "", "token.json": "", "script.py": "import absent"}
        root = folder_with(self, carried | others)
        project = contents.read_project(root)
        self.assertEqual(sorted(os.path.relpath(path, root) for path in project.files), sorted(carried))
        found = [(found.module, found.line, found.is_optional) for found in project.imports]
        self.assertEqual(found, [("late.part", 3, False), ("maybe", 4, True)])

    def test_a_package_comes_with_those_that_it_needs(self):
        files = {"A_b-1.dist-info/METADATA": "Requires-Dist: C>1\nRequires-Dist: d; extra == 'more'"}
        for package, module in [("A_b", "ab/x.py"), ("c", "c.py"), ("d", "d.py"), ("e", "e.py")]:
            files |= {f"{package}-1.dist-info/RECORD": f"{module},sha256=0,1\n../../bin/x,,", module: ""}
        root = folder_with(self, files)
        found = contents.package_files(root, {"ab"}, ["# Why.", "E==1"])
        self.assertEqual(sorted(os.path.relpath(path, root) for path in found), ["ab/x.py", "c.py", "e.py"])

    def test_a_wheel_is_wanted_only_for_a_package_that_the_plugin_carries(self):
        files = {}
        for package, needs in [("pydantic", "pydantic-core==2.5"), ("pydantic_core", ""), ("jiter", "")]:
            files[f"{package}-2.5.dist-info/METADATA"] = f"Requires-Dist: {needs}"
            files[f"{package}-2.5.dist-info/RECORD"] = f"{package}/a.py,,\n{package}-2.5.dist-info/METADATA,,"
        site = folder_with(self, files)
        for project, is_for_dev, wanted in [
            ({"app.py": "import json", "other.py": "import jiter"}, False, []),
            ({"app.py": "import json", "other.py": "import jiter"}, True, ["jiter"]),
            ({"app.py": "def f(): from pydantic import Field"}, False, ["pydantic_core"]),
            ({"app.py": "", "requirements.txt": "Pydantic>=2"}, False, ["pydantic_core"]),
            ({"app.py": "syntax of a later Python"}, False, ["jiter", "pydantic_core"]),
        ]:
            found = sorted(_wheels.needed(folder_with(self, project), site, is_for_dev))
            self.assertEqual(found, [(name, "2.5") for name in wanted], project)

    def test_a_wheel_is_downloaded_once_and_pydantics_only_in_its_own_version(self):
        index, kept = Path(folder_with(self, {})), Path(folder_with(self, {}))
        for name in ("jiter", "pydantic_core"):
            with zipfile.ZipFile(index / f"{name}-2-cp314-cp314-{_wheels.PLATFORM}.whl", "w") as wheel:
                wheel.writestr(f"{name}-2.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 2")
                wheel.writestr(f"{name}-2.dist-info/WHEEL", "Wheel-Version: 1.0")
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        with mock.patch.dict(os.environ, offline), redirect_stderr(io.StringIO()) as printed:
            found = [_wheels.wheel(name, "1", kept) for name in ("jiter", "jiter", "pydantic_core")]
        jiter = kept / f"jiter-1-{_wheels.PLATFORM}.whl"
        self.assertEqual(found, [jiter, jiter, None])
        self.assertEqual(printed.getvalue().count("Downloading jiter"), 1)
        self.assertIn("pydantic_core==1", printed.getvalue())
        self.assertIn("jiter 1 has no such wheel, so the plugin gets 2", printed.getvalue())
        # pip says of an index that it cannot reach what it says of one with no release at all.
        with (
            mock.patch.dict(os.environ, offline),
            redirect_stderr(io.StringIO()),
            self.assertRaisesRegex(SystemExit, "Cannot download rpds_py"),
        ):
            _wheels.wheel("rpds_py", "1", kept)

    def test_top_level_code_sees_no_variable_and_shares_no_random_numbers(self):
        top = TopLevel(os.path.dirname(__file__))
        with top.watching():
            self.assertIsNone(os.getenv("PATH"))
            tempfile._candidate_tempdir_list()
            free, seeded = random.Random(), random.Random(1)
        self.assertEqual((list(top.read_by_project), "PATH" in os.environ), (["PATH"], True))
        self.assertIn("TMPDIR", top.read_by_packages)
        before = free.getstate(), seeded.getstate()
        top.begin_call()
        self.assertEqual((free.getstate() == before[0], seeded.getstate() == before[1]), (False, True))
