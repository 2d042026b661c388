"""Changes to other modules, each made once that module is imported, so that a plugin pays only for what it uses."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

Patch = Callable[[Any, "Patches"], None]

_ABSENT = object()


class Patches:
    """Applies each function of `by_module` to the module of that name, now or when it is imported."""

    def __init__(self, by_module: Mapping[str, Patch]) -> None:
        self._by_module = by_module
        self._replaced: list[tuple[Any, str, Any]] = []
        sys.meta_path.insert(0, self)
        for name in [name for name in by_module if name in sys.modules]:
            by_module[name](sys.modules[name], self)

    def replace(self, owner: Any, **attributes: Any) -> None:
        """Sets attributes of a module or a class, and remembers the old ones."""
        for name, value in attributes.items():
            self._replaced.append((owner, name, vars(owner).get(name, _ABSENT)))
            setattr(owner, name, value)

    def undo(self) -> None:
        sys.meta_path.remove(self)
        for owner, name, value in reversed(self._replaced):
            if value is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, value)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._by_module else None
        if spec is None or spec.origin is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        patches, patch = self, self._by_module[name]

        class PatchingLoader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                patch(module, patches)

        spec.loader = PatchingLoader(name, spec.origin)
        return spec
