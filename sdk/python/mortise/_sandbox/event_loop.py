"""An event loop for `asyncio` that needs neither sockets nor threads."""

import time
from collections.abc import Callable
from typing import Any

from .patches import Patches


class _Sleeper:
    """Stands in for a selector. With no sockets, a timer is all that there is to wait for."""

    def select(self, seconds: float | None) -> list[Any]:
        if seconds is None:
            raise RuntimeError("Every task waits for another, so none can go on.")
        if seconds > 0:
            time.sleep(seconds)
        return []


def patch_asyncio(asyncio: Any, patches: Patches) -> None:
    class Loop(asyncio.BaseEventLoop):  # type: ignore[misc]
        _selector = _Sleeper()

        def _process_events(self, events: list[Any]) -> None:
            pass

        def _write_to_self(self) -> None:
            pass

        def run_in_executor(self, executor: Any, function: Callable[..., Any], *arguments: Any) -> Any:
            """Runs the function at once, which is what `asyncio.to_thread` then does too."""
            future = self.create_future()
            try:
                future.set_result(function(*arguments))
            except Exception as error:  # noqa: BLE001
                future.set_exception(error)
            return future

    for module in (asyncio, asyncio.events):
        patches.replace(module, new_event_loop=Loop)
