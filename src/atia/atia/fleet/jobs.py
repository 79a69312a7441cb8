"""What a worker does: it labels one recording into a dataset of its own, which the driver then merges."""

import os
import time
import traceback
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from threading import Event
from typing import NamedTuple, Protocol

import cv2

from atia import __version__
from atia.labelling import Setup, label_cameras, runs_to_continue
from atia_core.cores import cores
from atia_core.errors import InputError
from atia_core.recordings.cameras import open_cameras
from atia_labeler.dataset.catalogue import Catalogue
from atia_labeler.dataset.reader import Run
from atia_labeler.dataset.writer import write_dataset

TRIES = 3  # A recording that kills so many workers is itself the cause.
KILLER = f"its worker died {TRIES} times. It may need more memory than a worker has: label it by itself."


@dataclass(frozen=True)
class Order:
    """What is the same for every recording."""

    setup: Setup
    catalogue: Catalogue
    redo: bool
    parts: Path
    """A folder that the driver and every worker see."""
    working_folder: Path
    version: str = __version__


class Result(NamedTuple):
    """With none of the first three, the dataset holds a part of it, which only the driver can carry on."""

    part: Path | None = None
    complete: tuple[Run, ...] = ()
    """Where the dataset holds all of it already."""
    fault: str | None = None
    seconds: float = 0.0


class Crew(Protocol):
    def submit(self, recording: Path) -> Future[Result]:
        """A worker that dies is replaced, and its recording is tried again. The future never raises."""
        ...


def work(order: Order, recording: Path) -> Result:
    try:
        return _label(order, recording)
    except InputError as error:
        return Result(fault=str(error))
    except OSError as error:
        return Result(fault=f"{error.filename or 'a file'}: {error.strerror}.")
    except Exception:  # A fault of Atia's own must not cost the other recordings either.
        return Result(fault=f"Atia failed on it. Please report this:\n{traceback.format_exc()}")


def _label(order: Order, path: Path) -> Result:
    started_s, setup, host = time.monotonic(), order.setup, os.uname().nodename
    if order.version != __version__:
        raise InputError(f"the worker on {host} has Atia {__version__}, and the driver {order.version}.")
    if not order.parts.is_dir():
        raise InputError(
            f"the worker on {host} cannot see {order.parts.parent}. Mount it there, at that path."
        )
    if order.working_folder.is_dir():
        os.chdir(order.working_folder)
    cv2.setNumThreads(cores())
    with open_cameras(path, setup.config.recording, setup.rig, setup.pseudonyms) as cameras:
        begun = runs_to_continue(order.catalogue, cameras, setup, order.redo)
        if all(run and run.complete for run in begun):
            return Result(complete=tuple(filter(None, begun)))
        if any(begun):
            return Result()
        # Each try starts afresh, since the labels of a resumed run differ a little from those of a whole one.
        part = Path(mkdtemp(dir=order.parts))
        with write_dataset(part, setup.pseudonyms) as dataset:
            label_cameras(cameras, begun, dataset, setup, stop=Event(), on_progress=lambda *_: None)
    return Result(part, seconds=time.monotonic() - started_s)
