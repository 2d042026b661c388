"""Large values that save work in later calls, such as an index. Any may be gone by the next call.

Ask for room with `limits={"storage": "64 MiB"}`.
"""

from ._host import host

# How much of a value is handed to the host at once. It must be less than the limit on output.
_PART_BYTES = 256 << 10


def get(key: str) -> bytes | None:
    """The value under `key`, if it is still there."""
    return host().storage_get(key)


def set(key: str, value: bytes) -> None:
    """Stores a value. The oldest others make way for it. Fails with `storage_limit` if it is larger than the quota."""
    last = max(len(value) - _PART_BYTES, 0)
    for start in range(0, last, _PART_BYTES):
        host().storage_stage(value[start : min(start + _PART_BYTES, last)])
    host().storage_set(key, value[last:])
