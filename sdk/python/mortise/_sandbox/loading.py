"""Imports `app.py`, and fails with the line and the way out if it does what a plugin cannot.

A build does all of this once, and the component is a snapshot of the result. `mortise plugin dev` builds a component
with only the packages in it, and each call then imports the project's latest files, which the host hands over.
"""

import importlib
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ..plugin import Plugin
from . import contents, event_loop, http_clients, ssl
from .carried_files import CarriedFiles
from .patches import Patches
from .top_level import ALL, TopLevel

#: Under this key `mortise plugin dev` has a JSON list of the project's files, and below it each file.
DEV_FILES = "mortise:dev/"
DATA_LIST = ".mortise-data-files"
#: The modules whose WebAssembly builds `_wheels` downloads, each with the package to upgrade if it found none.
_UPGRADES = {"jiter": "jiter", "pydantic_core": "pydantic", "rpds": "rpds-py"}

#: Set before the component's entry is imported.
is_for_dev = False


class BuildError(Exception):
    """The project does something that a plugin cannot."""


class Loader:
    def __init__(self) -> None:
        self._root = os.path.abspath(f"{__file__}/../../..")
        self._library = os.path.dirname(json.__path__[0])
        others = [path for path in dict.fromkeys(sys.path) if path not in (self._root, self._library)]
        self._sites = [path for path in others if os.path.isdir(path) and not path.startswith(self._library)]
        self._files = CarriedFiles([self._root, self._library, *self._sites])
        self._top_level = TopLevel(self._root)
        self._plugin: Plugin | None = None

    def build(self) -> None:
        """Runs during the build, while the project's folder, its packages and the standard library are real folders."""
        self._files.install()
        sys.modules["ssl"] = ssl
        Patches(http_clients.PATCHES | {"asyncio": event_loop.patch_asyncio})
        os.chdir(self._root)
        with self._explaining():
            project = contents.read_project(self._root)
        if is_for_dev:
            with self._top_level.watching():
                for statement in project.imports:
                    with suppress(Exception):
                        __import__(statement.module, fromlist=statement.names)
                # Any edit may add an `async` tool, and this takes long to import.
                importlib.import_module("asyncio")
        else:
            self._plugin = self._import_plugin(project)

        # An edit may bring any of the project's files into use.
        imports = contents.imports_of_all(self._root) if is_for_dev else project.imports
        modules = {name.partition(".")[0] for name in [*sys.modules, *(found.module for found in imports)]}
        requirements = [*contents.lines_of(f"{self._root}/requirements.txt"), "tzdata"]
        paths = [*([] if is_for_dev else project.files), *contents.library_files(self._library)]
        paths += [path for site in self._sites for path in contents.package_files(site, modules, requirements)]
        for path in paths:
            self._files.copy(path)
        sys.dont_write_bytecode = True
        self._list_data(project)

    def plugin(self, stored: Callable[[str], bytes | None]) -> Plugin:
        """Runs in a call. `stored` reads the host's storage."""
        if not self._files.is_serving:
            self._files.is_serving = True
            if is_for_dev:
                self._plugin = self._import_latest(lambda path: stored(DEV_FILES + path) or b"")
            self._top_level.begin_call()
        assert self._plugin is not None
        return self._plugin

    def _list_data(self, project: contents.Project) -> None:
        """Leaves the list of the data files that are carried, for `mortise plugin build` to show and remove."""
        data = [path.removeprefix(f"{self._root}/") for path in project.files if not path.endswith(".py")]
        if data and not is_for_dev:
            with suppress(OSError), open(f"{self._root}/{DATA_LIST}", "w", encoding="utf-8") as file:
                file.write("\n".join(data))

    def _import_latest(self, read: Callable[[str], bytes]) -> Plugin:
        for path in json.loads(read("")):
            self._files.add(f"{self._root}/{path}", partial(read, path))
        try:
            with self._explaining():
                project = contents.read_project(self._root)
            self._files.keep_only(self._root, project.files)
            return self._import_plugin(project)
        except BuildError as error:
            print(error, file=sys.stderr, flush=True)
            os._exit(1)

    def _import_plugin(self, project: contents.Project) -> Plugin:
        with self._top_level.watching():
            try:
                with self._explaining():
                    plugin = getattr(importlib.import_module("app"), "plugin", None)
            finally:
                # This goes before any other error, since a variable that seemed unset may be its cause.
                self._refuse_variables(self._top_level.read_by_project)
            if not isinstance(plugin, Plugin):
                raise BuildError('app.py has no `plugin`. Write: plugin = Plugin("NAME")')
            # What a function imports is imported now, so that no call waits for it, or fails at it.
            for statement in project.imports:
                with self._explaining((statement.file, statement.line)):
                    self._import_early(statement)
        sections = [plugin.manifest.get(name, {}) for name in ("permissions", "optionalPermissions")]
        if asked := {name for section in sections for name in section.get("env", [])}:
            read = self._top_level.read_by_packages
            self._refuse_variables({name: place for name, place in read.items() if name in asked or name == ALL})
        return plugin

    def _import_early(self, statement: contents.Import) -> None:
        if statement.is_optional:
            return
        __import__(statement.module, fromlist=statement.names)
        if statement.module == "zoneinfo":
            importlib.import_module("tzdata")

    def _refuse_variables(self, read: dict[str, tuple[str, int]]) -> None:
        for name, place in read.items():
            what = "the environment" if name == ALL else f"the variable {name}"
            raise BuildError(
                f"{self._name(place)}: this reads {what} at the top of a module, which runs once, during the build. "
                "Move it into a function."
            ) from None

    @contextmanager
    def _explaining(self, place: tuple[str, int] | None = None) -> Iterator[None]:
        """Turns an exception into a `BuildError` that starts with the project's own line."""
        try:
            yield
        except SyntaxError as error:
            raise BuildError(f"{self._name((error.filename or '', error.lineno or 0))}: {error.msg}") from None
        except Exception as error:  # noqa: BLE001
            frames = traceback.extract_tb(error.__traceback__)
            machinery = (f"{self._root}/mortise/", f"{self._library}/importlib/", "<")
            frames[:] = [frame for frame in frames if not frame.filename.startswith(machinery)]
            own = [
                (frame.filename, frame.lineno or 0) for frame in frames if frame.filename.startswith(f"{self._root}/")
            ]
            where = self._name(own[-1] if own else place or ("app.py", 1))
            if advice := self._advice(error):
                raise BuildError(f"{where}: {advice}") from None
            trace = "".join(traceback.format_list(frames[-10:]))
            raise BuildError(f"{where}: {type(error).__name__}: {error}\n{trace}") from None

    def _advice(self, error: BaseException | None) -> str | None:
        """What to do about an import that failed. Packages often wrap that error in one of their own."""
        missing = None
        while error is not None:
            if isinstance(error, ImportError) and error.name and self._has_native_code(error.name):
                package = error.name.partition(".")[0]
                if package in _UPGRADES:
                    return (
                        f"this import needs `{package}`, whose build for WebAssembly was not downloaded. Only recent "
                        f"releases have one, so run: .venv/bin/pip install --upgrade {_UPGRADES[package]}"
                    )
                return f"this import needs `{package}`, which has native code that a plugin cannot run. Use another package."
            if isinstance(error, ModuleNotFoundError):
                missing = missing or error.name
            error = error.__cause__ or error.__context__
        if missing and missing.partition(".")[0] in sys.stdlib_module_names:
            return (
                f"this import needs `{missing}`, which Python lacks in a sandbox. Use a package that does without it."
            )
        return missing and f"there is no module `{missing}`. Add its package to requirements.txt, and install that."

    def _has_native_code(self, module: str) -> bool:
        *packages, name = module.split(".")
        folders = filter(os.path.isdir, (os.path.join(root, *packages) for root in [self._root, *self._sites]))
        files = (file for folder in folders for file in os.listdir(folder))
        return any(file.startswith(f"{name}.") and file.endswith((".so", ".pyd")) for file in files)

    def _name(self, place: tuple[str, int]) -> str:
        return f"{place[0].removeprefix(f'{self._root}/')}:{place[1]}"
