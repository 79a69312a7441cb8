"""Workers on a Ray cluster."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import ray

from atia.fleet.address import NEW
from atia.fleet.jobs import KILLER, TRIES, Crew, Order, Result, work
from atia.terminal import console
from atia_core.errors import InputError


class _RayCrew:
    def __init__(self, order: Order) -> None:
        self._order = ray.put(order)
        self._work = ray.remote(num_cpus=1, max_retries=TRIES - 1)(work)

    def submit(self, recording: Path) -> Future[Result]:
        result = Future[Result]()
        task = self._work.remote(self._order, recording).future()
        task.add_done_callback(lambda _: result.set_result(_result_of(task)))
        return result


def _result_of(task: Future[Result]) -> Result:
    try:
        return task.result()
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError):
        return Result(fault=KILLER)
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2]
        return Result(fault=f"Ray could not run it ({cause}). Each node needs the same Python, Ray and Atia.")


@contextmanager
def ray_crew(order: Order, address: str) -> Iterator[Crew]:
    options = {"include_dashboard": False} if address == NEW else {}
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot join the Ray cluster: {error}") from None
    try:
        where = "a new Ray cluster on this machine" if address == NEW else f"the Ray cluster at {address}"
        console().print(f"Using {where}. Cores: {ray.cluster_resources().get('CPU', 0):.0f}", soft_wrap=True)
        yield _RayCrew(order)
    finally:
        ray.shutdown()
