"""Loads a promoted model beside the running one, so that no frame waits for it."""

import math
import sys
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from atia_core.errors import InputError
from atia_core.health import Level, Status
from atia_core.picture import Picture
from atia_fusion.live.channel import Channel
from atia_fusion.live.setup import LiveSetup
from atia_fusion.proposers.model import ModelProposer

# Loading is mostly Python. At the usual 5 ms, the lookouts would wait that long after each call of NumPy.
SWITCH_INTERVAL_S = 1e-4
SETTLING_S = 10.0  # After loading: for the new proposer's preview, and to work off the frames that waited.


class Changeover:
    """The lookouts take a model up at their next frame once it is the setup's `promoted`."""

    def __init__(self, setup: LiveSetup, channels: Mapping[str, Channel]) -> None:
        self._setup, self._channels = setup, channels
        self._loader = ThreadPoolExecutor(1, "changeover")
        self._failure: str | None = None
        self._until_s = -math.inf

    @property
    def under_way(self) -> bool:
        """Two models then share the cores, and frames may be late."""
        return time.monotonic() < self._until_s

    def request(self, weights: Path | None) -> Future[None]:
        """None returns to the configured proposer."""
        return self._loader.submit(self._load, weights)

    def status(self) -> Status:
        promoted = self._setup.promoted
        running = f"the promoted model {promoted}" if promoted else "the configured proposer"
        if self._failure:
            return Status("model", Level.WARN, f"the change failed, so {running} runs on; {self._failure}")
        return Status("model", Level.OK, f"{running} runs")

    def close(self) -> None:
        self._loader.shutdown(wait=False, cancel_futures=True)

    def _load(self, weights: Path | None) -> None:
        usual_s = sys.getswitchinterval()
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        try:
            if weights != self._setup.promoted:
                self._until_s = math.inf
                self._prepare(weights)
            self._setup.promoted, self._failure = weights, None
        except Exception as error:  # Whatever is wrong with a model, the old one runs on.
            self._failure = str(error) if isinstance(error, InputError) else repr(error)
        finally:
            sys.setswitchinterval(usual_s)
            self._until_s = min(self._until_s, time.monotonic() + SETTLING_S)
            self._setup.forget_unused()

    def _prepare(self, weights: Path | None) -> None:
        tried = False
        for camera, channel in self._channels.items():
            if weights or channel.run:  # Until its first frame, it is not known whether a camera is fixed.
                proposer = self._setup.make_proposer(camera, weights, fixed=channel.fixed)
                if weights and isinstance(proposer, ModelProposer) and channel.size and not tried:
                    # The first image of a size takes several times as long as the next.
                    proposer.detect(Picture(pixels=np.zeros((*channel.size[::-1], 3), np.uint8)))
                    tried = True
