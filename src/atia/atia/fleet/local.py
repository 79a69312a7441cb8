"""Workers on this machine, a process each."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

from atia.fleet.jobs import KILLER, TRIES, Crew, Order, Result, work
from atia_core.cores import cores

WORKER_BYTES = 1.5e9  # With a model, and with room for large images.


def most_workers() -> int:
    memory_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(min(cores(), int(memory_bytes / WORKER_BYTES)), 1)


class _Worker:
    def __init__(self, order: Order, threads: int) -> None:
        context = multiprocessing.get_context("spawn")  # A fork would inherit the dataset's lock.
        self.line, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, order, threads))
        self.process.start()
        far_end.close()


class _LocalCrew:
    """A thread for each worker. A process pool would give up all of its work when one process died."""

    def __init__(self, order: Order, count: int) -> None:
        self._order, self._threads_each = order, max(cores() // count, 1)
        self._minders, self._hiring, self._closed = ThreadPoolExecutor(count), threading.Lock(), False
        self._workers: dict[int, _Worker] = {}

    def submit(self, recording: Path) -> Future[Result]:
        return self._minders.submit(self._mind, recording)

    def close(self) -> None:
        self._minders.shutdown(wait=False, cancel_futures=True)
        with self._hiring:
            self._closed = True
            for worker in self._workers.values():
                worker.process.kill()
                worker.process.join()
        self._minders.shutdown()

    def _mind(self, recording: Path) -> Result:
        minder = threading.get_ident()
        for _ in range(TRIES):
            try:
                with self._hiring:
                    if self._closed:
                        break
                    worker = self._workers.get(minder) or _Worker(self._order, self._threads_each)
                    self._workers[minder] = worker
                worker.line.send(recording)
                return worker.line.recv()
            except (EOFError, OSError):
                with self._hiring:
                    self._workers.pop(minder, None)
        return Result(fault=KILLER)


@contextmanager
def local_crew(order: Order, count: int) -> Iterator[Crew]:
    crew = _LocalCrew(order, count)
    try:
        yield crew
    finally:
        crew.close()


def _serve(line: Connection, order: Order, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to answer.
    os.environ["OMP_NUM_THREADS"] = str(threads)
    threading.Thread(target=_die_with_the_driver, daemon=True).start()
    while True:
        line.send(work(order, line.recv()))


def _die_with_the_driver() -> None:
    driver = multiprocessing.parent_process()
    assert driver
    driver.join()
    os._exit(1)
