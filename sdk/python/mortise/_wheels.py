"""Finds the WebAssembly builds of the project's packages that have a core in Rust, such as pydantic.

`mortise plugin build` runs this natively, with the project's own Python. It unpacks each wheel into the folder that the
first argument names, and prints the path of each library there. Mortise then converts those from Emscripten to WASI.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from ._sandbox import contents

#: These ask no more of Emscripten than the conversion covers. They are named as their `.dist-info` folders are.
#: Each has the versions to try, against the installed one. An older Python may have installed a release that has no
#: such wheel, so a later one will do, except where pydantic insists on its own.
PACKAGES = {"jiter": ["==", ">"], "pydantic_core": ["=="], "rpds_py": ["==", ">"]}
#: The version of Python that componentize-py has, and the platform of that version's wheels.
PYTHON, PLATFORM = "3.14", "pyemscripten_2026_0_wasm32"


def needed(root: str, site: str, is_for_dev: bool) -> Iterator[tuple[str, str]]:
    """The name and the installed version of each of these packages that the plugin will carry."""
    requirements = contents.lines_of(f"{root}/requirements.txt")
    try:
        imports = contents.read_project(root).imports + (contents.imports_of_all(root) if is_for_dev else [])
    except (SyntaxError, ValueError):
        # This Python may be too old to read the project. If the mistake is real, the build names it.
        imports, requirements = [], list(PACKAGES)
    modules = {found.module.partition(".")[0] for found in imports}
    for path in contents.package_files(site, modules, requirements) if os.path.isdir(site) else ():
        name, _, version = os.path.relpath(path, site).removesuffix(".dist-info/METADATA").partition("-")
        if name in PACKAGES and "/" not in version:
            yield name, version


def wheel(name: str, version: str, kept: Path) -> Path | None:
    """Downloads the wheel from where pip takes its packages, unless an earlier build left it in `kept`.

    Gives `None` if only other releases have a wheel. Any other failure ends the build, since it may pass:
    `mortise plugin dev` would keep an interpreter that lacks the package, and this would keep a release not asked for.
    """
    file = kept / f"{name}-{version}-{PLATFORM}.whl"
    if file.exists():
        return file
    print(f"Downloading {name} for WebAssembly", file=sys.stderr, flush=True)
    # An environment that uv made has no pip of its own.
    pip = [sys.executable, "-m", "pip"] if importlib.util.find_spec("pip") else ["env", "pip3"]
    pip += ["download", "--quiet", "--no-input", "--no-deps", "--only-binary", ":all:"]
    pip += ["--python-version", PYTHON, "--platform", PLATFORM]
    kept.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept) as folder:
        for relation in PACKAGES[name]:
            command = [*pip, "--dest", folder, f"{name}{relation}{version}"]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            if downloaded := next(Path(folder).glob("*.whl"), None):
                if relation != "==":
                    taken = downloaded.name.split("-")[1]
                    print(f"{name} {version} has no such wheel, so the plugin gets {taken}", file=sys.stderr)
                return Path(shutil.move(downloaded, file))
            if not re.search(r"from versions: \d", run.stderr):
                sys.exit(
                    f"{run.stderr}Cannot download {name} for WebAssembly. The first build that needs it must have pip, "
                    "and reach PyPI or a mirror that has its wheels for Emscripten."
                )
    print(run.stderr, end="", file=sys.stderr)
    return None


def unpack(folder: Path, is_for_dev: bool) -> None:
    has_environment = sys.prefix != sys.base_prefix and os.access(sys.prefix, os.W_OK)
    kept = Path(sys.prefix if has_environment else folder, ".wasm-wheels")
    for name, version in needed(os.getcwd(), sysconfig.get_path("purelib"), is_for_dev):
        # Without it the build goes on, and names the line if the project really imports the package.
        if file := wheel(name, version, kept):
            with zipfile.ZipFile(file) as archive:
                archive.extractall(folder)
    (folder / contents.CARRIED_WHOLE).touch()


if __name__ == "__main__":
    unpack(Path(sys.argv[1]), "--dev" in sys.argv)
    for library in Path(sys.argv[1]).rglob("*-emscripten.so"):
        print(library)
