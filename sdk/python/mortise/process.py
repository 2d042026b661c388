"""Granted commands, run in the tenant's workspace without a shell. `subprocess` does not work in a sandbox."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike, fspath

from ._host import host


@dataclass
class Output:
    """How a command ended."""

    #: Its exit code, or 128 plus the signal that ended it.
    exit_code: int
    stdout: str = ""
    stderr: str = ""
    #: Whether the middle of either was cut to fit the limit.
    truncated: bool = False


@dataclass
class Child:
    """A running command. The end of the call ends its whole process group."""

    _wait: Callable[[], tuple[int, str, str, bool]]

    def wait(self) -> Output:
        """Waits for the command to end. Call it once."""
        return Output(*self._wait())


def start(command: Sequence[str], directory: str | PathLike[str] | None = None) -> Child:
    """Starts a program with its arguments. `directory` is the workspace unless given, and must be inside it."""
    if isinstance(command, str):
        raise TypeError('Give the command as a list of words, such as ["git", "status"]: no shell reads it.')
    return Child(host().process_start(list(command), None if directory is None else fspath(directory)))


def run(command: Sequence[str], directory: str | PathLike[str] | None = None) -> Output:
    """Starts a program, and waits for it to end."""
    return start(command, directory).wait()
