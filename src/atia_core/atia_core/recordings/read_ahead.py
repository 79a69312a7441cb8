"""Work on a second core, which OpenCV and the detectors allow by releasing the interpreter's lock."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import Queue
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Generator[Item, None, None], depth: int = 3) -> Generator[Item, None, None]:
    """The same items, none of which may be None, made on another thread at most `depth` ahead."""
    made, unwanted = Queue[Item | None](depth), Event()

    def make() -> None:
        try:
            with closing(items):
                for item in items:
                    made.put(item)
                    if unwanted.is_set():
                        break
        finally:
            made.put(None)

    with ThreadPoolExecutor(1, thread_name_prefix="read_ahead") as thread:
        making, item = thread.submit(make), object()
        try:
            while (item := made.get()) is not None:
                yield item
        finally:
            unwanted.set()
            while item is not None:
                item = made.get()
        making.result()
