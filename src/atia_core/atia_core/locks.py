"""Locks that the kernel lets go of when their process dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from atia_core.errors import InputError


@contextmanager
def locked(path: Path, refusal: str | None = None) -> Iterator[None]:
    """Without a refusal, it waits."""
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if refusal else 0))
        except BlockingIOError:
            raise InputError(refusal) from None
        yield
