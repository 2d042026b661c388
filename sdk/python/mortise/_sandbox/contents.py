"""Chooses the files that a component carries: of the project, of its packages, and of the standard library."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

# The parts of the standard library that need a screen, a terminal or an installer.
_UNUSED_LIBRARY = re.compile(r"(test|idlelib|tkinter|turtle.*|ensurepip|venv|pydoc_data|_pyrepl|curses|config-.*)$")
# The SDK is in the component already, and the others are large and never run.
_NEVER_CARRIED = re.compile(r"\.|(mortise|__pycache__|node_modules)$|.*\.(wasm|pyc|pyi)$")
_TOOLCHAIN = {"componentize-py", "pip"}
#: A folder of packages that has this file was filled for one build, so all of it is carried.
CARRIED_WHOLE = ".mortise-wheels"


@dataclass
class Import:
    """An import statement of the project's, at the top of a file or in a function."""

    module: str
    names: list[str]
    file: str
    line: int
    #: Whether it is under a `try` or an `if`, and so may be meant to fail or never to run.
    is_optional: bool


@dataclass
class Project:
    files: list[str] = field(default_factory=list)
    #: Its imports of modules that are not its own.
    imports: list[Import] = field(default_factory=list)


def read_project(root: str) -> Project:
    """Starts at `app.py`, and takes each file or folder beside it that taken code imports or names in a string.

    The rest stays out, so that a key which lies in the project's folder is not published with the plugin.
    """
    left = _entries(root)
    own_modules = {name.removesuffix(".py") for name in left if name.endswith(".py") or _has_code(f"{root}/{name}")}
    project, imported, named = Project(), ["app"], list[str]()
    while imported or named:
        is_imported = bool(imported)
        word = (imported or named).pop()
        taken = left & {word, f"{word}.py"}
        left -= taken
        for path in (path for name in sorted(taken) for path in files_below(f"{root}/{name}")):
            project.files.append(path)
            if not path.endswith(".py") or re.match(r"test_|conftest", os.path.basename(path)):
                continue
            with open(path, "rb") as file:
                tree = ast.parse(file.read(), path)
            words = _words(tree)
            # A name such as `package.module` takes only code.
            named += [*words, *(own_modules & {word.partition(".")[0] for word in words})]
            for found in _imports(tree, path, not is_imported):
                if (top := found.module.partition(".")[0]) in own_modules:
                    (named if found.is_optional else imported).append(top)
                elif top != "mortise":
                    project.imports.append(found)
    return project


def imports_of_all(root: str) -> list[Import]:
    """The imports of every Python file in the project, in use or not."""
    found: list[Import] = []
    for path in (path for name in sorted(_entries(root)) for path in files_below(f"{root}/{name}")):
        if path.endswith(".py"):
            with open(path, "rb") as file, suppress(SyntaxError):
                found += _imports(ast.parse(file.read(), path), path, True)
    return found


def library_files(root: str) -> Iterator[str]:
    for name in sorted(os.listdir(root)):
        if not _UNUSED_LIBRARY.match(name) and not _NEVER_CARRIED.match(name):
            yield from files_below(f"{root}/{name}")


def package_files(root: str, modules: set[str], requirements: Iterable[str]) -> Iterator[str]:
    """The files of the installed packages that supply these top-level modules or are required, and of all they need."""
    if os.path.exists(f"{root}/{CARRIED_WHOLE}"):
        yield from (path for path in files_below(root) if not path.endswith(".pyi"))
        return
    folders = {_package_name(name.partition("-")[0]): name for name in os.listdir(root) if name.endswith(".dist-info")}
    listed = {name: _listed_files(f"{root}/{folder}/RECORD") for name, folder in folders.items()}
    wanted = [_package_name(line) for line in requirements]
    wanted += [name for name, paths in listed.items() if any(re.split("[/.]", path)[0] in modules for path in paths)]
    left = folders.keys() - _TOOLCHAIN
    while wanted:
        if (name := wanted.pop()) in left:
            left.remove(name)
            needs = [line for line in lines_of(f"{root}/{folders[name]}/METADATA") if line.startswith("Requires-Dist:")]
            wanted += [_package_name(line.partition(":")[2]) for line in needs if "extra ==" not in line]
            yield from (f"{root}/{path}" for path in listed[name] if os.path.isfile(f"{root}/{path}"))


def files_below(path: str) -> Iterator[str]:
    if os.path.isdir(path):
        for name in sorted(os.listdir(path)):
            if not name.startswith(".") and name != "__pycache__":
                yield from files_below(f"{path}/{name}")
    elif os.path.isfile(path):
        yield path


def lines_of(path: str) -> list[str]:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read().splitlines()
    except FileNotFoundError:
        return []


def _entries(root: str) -> set[str]:
    names = (name for name in os.listdir(root) if not _NEVER_CARRIED.match(name))
    return {name for name in names if not os.path.exists(f"{root}/{name}/pyvenv.cfg")}


def _has_code(folder: str) -> bool:
    return os.path.isdir(folder) and any(name.endswith(".py") for name in os.listdir(folder))


def _listed_files(record: str) -> list[str]:
    paths = (line.rsplit(",", 2)[0].strip('"') for line in lines_of(record))
    # `direct_url.json` can hold the path or the URL that the package was installed from.
    return [path for path in paths if not re.search(r"^\.\.|\.(pyc|pyi|pyx|c|h)$|/direct_url\.json$", path)]


def _package_name(requirement: str) -> str:
    name = re.match(r"[\w.-]*", requirement.strip())
    return re.sub(r"[-_.]+", "-", name[0]).lower() if name else ""


def _imports(node: ast.AST, file: str, is_optional: bool) -> Iterator[Import]:
    if isinstance(node, ast.Import):
        yield from (Import(alias.name, [], file, node.lineno, is_optional) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.level == 0 and node.module:
        yield Import(node.module, [alias.name for alias in node.names], file, node.lineno, is_optional)
    elif not isinstance(node, ast.expr):
        is_optional |= isinstance(node, ast.Try | ast.TryStar | ast.If)
        for child in ast.iter_child_nodes(node):
            yield from _imports(child, file, is_optional)


def _words(tree: ast.AST) -> list[str]:
    """The first part of each string that could be a relative path or a module's name. A dictionary's key is neither."""
    words, keys = [], set[ast.AST | None]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            keys.update(node.keys)
        elif isinstance(node, ast.Subscript):
            keys.add(node.slice)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in keys:
            # A string that starts with a slash, such as a URL's path, gives an empty word.
            words.append(node.value.removeprefix("./").partition("/")[0])
    return words
