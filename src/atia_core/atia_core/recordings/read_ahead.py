"""Work on a second core, which OpenCV and the detectors allow by releasing the interpreter's lock."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Generator[Item, None, None], depth: int = 3) -> Generator[Item, None, None]:
    """The same items, none of which may be None, made on another thread at most `depth` ahead."""
    with closing(items), ThreadPoolExecutor(1, thread_name_prefix="read_ahead") as thread:
        pending = deque(thread.submit(next, items, None) for _ in range(depth))
        try:
            while (item := pending.popleft().result()) is not None:
                pending.append(thread.submit(next, items, None))
                yield item
        finally:
            thread.shutdown(cancel_futures=True)
