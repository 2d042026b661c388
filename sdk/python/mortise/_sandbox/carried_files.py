"""The files that a component carries in its memory, served at the paths that they had during the build.

Python's own file functions look here first. So late imports, codecs, time zones and data files all work unchanged.
"""

import builtins
import errno
import io
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, Self

_NOT_CARRIED = "The plugin carries no such file. Name it, or its folder, in a string in your code"


class CarriedFiles:
    def __init__(self, roots: list[str]) -> None:
        #: While this is false, as it is during the build, the real files are used.
        self.is_serving = False
        self._roots = tuple(f"{root}/" for root in roots)
        self._files: dict[str, Callable[[], bytes]] = {}
        self._folders: dict[str, set[str]] = {root: set() for root in roots}

    def add(self, path: str, read: Callable[[], bytes]) -> None:
        self._files[path] = read
        while path not in self._folders or not self._is_root(path):
            path, name = os.path.split(path)
            self._folders.setdefault(path, set()).add(name)

    def copy(self, path: str) -> None:
        """Adds a real file. Of native code only the name is kept, to explain an import that fails."""
        with open(path, "rb") as file:
            packed = zlib.compress(b"" if path.endswith((".so", ".pyd", ".dylib")) else file.read())
        self.add(path, lambda: zlib.decompress(packed))

    def keep_only(self, root: str, paths: list[str]) -> None:
        """Drops the other files below a root."""
        kept = {path: self._files[path] for path in paths}
        self._files = {path: read for path, read in self._files.items() if not path.startswith(f"{root}/")}
        self._folders = {path: names for path, names in self._folders.items() if not path.startswith(f"{root}/")}
        self._folders[root] = set()
        for path, read in kept.items():
            self.add(path, read)

    def install(self) -> None:
        """Replaces the file functions. Call it before other modules take their own references to them."""
        posix, raw_io = sys.modules["posix"], sys.modules["_io"]
        functions: list[tuple[str, Callable[..., Any], tuple[Any, ...]]] = [
            ("stat", self._stat, (os, posix)),
            ("lstat", self._stat, (os, posix)),
            ("access", self._access, (os, posix)),
            ("listdir", self._listdir, (os, posix)),
            ("scandir", self._scandir, (os, posix)),
            ("open", self._open, (builtins, io, raw_io)),
            ("open_code", lambda path: self._open(path, "rb"), (io, raw_io)),
        ]
        for name, own, modules in functions:
            function = _FileFunction(self, own, getattr(modules[0], name))
            for module in modules:
                setattr(module, name, function)
        # Tracebacks and `inspect` read source through this.
        if tokenize := sys.modules.get("tokenize"):
            vars(tokenize)["_builtin_open"] = builtins.open

    def own_path(self, path: Any) -> str | None:
        """The plain form of a path, if it is in a folder that is served from here."""
        if not self.is_serving or not isinstance(path, str | os.PathLike):
            return None
        plain = os.path.abspath(os.fsdecode(path))
        return plain if f"{plain}/".startswith(self._roots) else None

    def _is_root(self, path: str) -> bool:
        return f"{path}/" in self._roots

    def _read(self, path: str) -> bytes:
        if path in self._folders:
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
        if path not in self._files:
            raise FileNotFoundError(errno.ENOENT, _NOT_CARRIED, path)
        return self._files[path]()

    def _stat(self, path: str, **_: Any) -> os.stat_result:
        path = os.path.abspath(path)
        mode, size = (
            (stat.S_IFDIR | 0o555, 0) if path in self._folders else (stat.S_IFREG | 0o444, len(self._read(path)))
        )
        times = {f"st_{kind}time{unit}": 0 for kind in "amc" for unit in ("", "_ns")}
        return os.stat_result((mode, hash(path), 0, 1, 0, 0, size, 0, 0, 0), times)

    def _access(self, path: str, mode: int, **_: Any) -> bool:
        path = os.path.abspath(path)
        return not mode & os.W_OK and (path in self._files or path in self._folders)

    def _listdir(self, path: str) -> list[str]:
        if not stat.S_ISDIR(self._stat(path).st_mode):
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path)
        return sorted(self._folders[os.path.abspath(path)])

    def _scandir(self, path: str) -> "_Entries":
        return _Entries([_Entry(path, name) for name in self._listdir(path)])

    def _open(
        self,
        path: str,
        mode: str = "r",
        buffering: int = -1,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        *arguments: Any,
        **options: Any,
    ) -> Any:
        if set(mode) & set("wax+"):
            raise OSError(errno.EROFS, "A plugin cannot change its own files. Use `kv`, or a granted folder", path)
        contents = io.BytesIO(self._read(os.path.abspath(path)))
        contents.name = path
        file = io.BufferedReader(contents)
        return file if "b" in mode else io.TextIOWrapper(file, encoding or "utf-8", errors, newline)


class _FileFunction:
    """Chooses between two functions by the path. Like a built-in, it does not become a method when a class holds it."""

    def __init__(self, files: CarriedFiles, own: Callable[..., Any], real: Callable[..., Any]) -> None:
        self._files, self._own, self.__wrapped__ = files, own, real
        self.__name__, self.__doc__ = real.__name__, real.__doc__

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        path = arguments[0] if arguments else options.get("file", options.get("path", "."))
        if options.get("dir_fd") is not None or self._files.own_path(path) is None:
            return self.__wrapped__(*arguments, **options)
        others = {name: value for name, value in options.items() if name not in ("file", "path")}
        return self._own(os.fsdecode(path), *arguments[1:], **others)


class _Entry:
    """As `os.DirEntry`."""

    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, os.path.join(folder, name)

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, **_: Any) -> bool:
        return os.path.isdir(self.path)

    def is_file(self, **_: Any) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, **_: Any) -> os.stat_result:
        return os.stat(self.path)


class _Entries:
    """As what `os.scandir` gives."""

    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def close(self, *_: Any) -> None:
        pass

    __exit__ = close
