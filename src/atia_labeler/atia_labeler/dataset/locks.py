"""The lock that keeps a review and an erasure apart."""

from contextlib import AbstractContextManager
from pathlib import Path

from atia_core.locks import locked


def reviewing(folder: Path) -> AbstractContextManager[None]:
    """An erasure holds it too, since a review keeps what it has read in memory."""
    return locked(
        folder / ".review.lock", f"`atia review` or `atia forget` is running on {folder}. Stop that first."
    )
