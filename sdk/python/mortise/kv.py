"""Small values that outlast the call, apart for each tenant and plugin."""

from ._host import host


def get(key: str) -> bytes | None:
    """The value under `key`."""
    return host().get(key)


def set(key: str, value: bytes | str) -> None:
    """Stores a value, text as UTF-8. Fails with `kv_limit` past the quota."""
    host().set(key, value.encode() if isinstance(value, str) else value)


def delete(key: str) -> None:
    """Removes a value, if there is one."""
    host().delete(key)


def keys(prefix: str = "") -> list[str]:
    """The keys that start with `prefix`, in order."""
    return host().keys(prefix)
