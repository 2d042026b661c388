"""Guards code at the top of a module. It runs once, during the build, and every call starts from what it left."""

import os
import random
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

#: The name under which a read of all variables is noted.
ALL = "*"
_ENVIRONS_OWN_MODULES = {"os", "collections.abc", "_collections_abc", __name__}


class TopLevel:
    def __init__(self, project: str) -> None:
        self._project = f"{project}/"
        #: The variables that the project read, each with its place. The second has those that a package read for it.
        self.read_by_project: dict[str, tuple[str, int]] = {}
        self.read_by_packages: dict[str, tuple[str, int]] = {}
        self._assigned: dict[str, str] = {}
        self._unseeded: weakref.WeakSet[random.Random] = weakref.WeakSet()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Hides the environment, and notes who reads it and which generators of random numbers have no seed."""
        top, environ, seed = self, vars(os)["environ"], random.Random.seed
        plain_class, variables = type(environ), environ._data

        class Watched(plain_class):  # type: ignore[misc, valid-type]
            def __getitem__(self, name: str) -> Any:
                if self.encodekey(name) not in self._data:
                    top._note(name)
                return super().__getitem__(name)

            def __iter__(self) -> Any:
                top._note(ALL)
                return super().__iter__()

            def setdefault(self, name: str, value: str) -> Any:
                self._data.setdefault(self.encodekey(name), self.encodevalue(value))
                return super().__getitem__(name)

        def noting_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            (self._unseeded.add if a is None else self._unseeded.discard)(generator)
            seed(generator, a, version)

        environ.__class__, environ._data = Watched, {}
        random.Random.seed = noting_seed  # type: ignore[method-assign, assignment]
        try:
            yield
        finally:
            random.Random.seed = seed  # type: ignore[method-assign]
            environ.__class__ = plain_class
            self._assigned |= environ
            environ._data = variables

    def begin_call(self) -> None:
        """Gives each generator a seed of this call's own, and brings back the variables that top-level code set."""
        for generator in self._unseeded:
            generator.seed()
        for name, value in self._assigned.items():
            os.environ.setdefault(name, value)

    def _note(self, name: str) -> None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__") in _ENVIRONS_OWN_MODULES:
            frame = frame.f_back
        reader = frame
        while frame and not self._is_projects(frame):
            # A package that lists the variables as it is imported, or Python looking for a proxy, reads no setting.
            module = frame.f_globals.get("__name__", "")
            if name == ALL and (frame.f_code.co_name == "<module>" or module == "urllib.request"):
                return
            frame = frame.f_back
        if frame:
            read = self.read_by_project if frame is reader else self.read_by_packages
            read.setdefault(name, (frame.f_code.co_filename, frame.f_lineno))

    def _is_projects(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        return file.startswith(self._project) and not file.startswith(f"{self._project}mortise/")
