"""How much room is left for the dataset."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from atia_core.records import FinalFrame
from atia_labeler.settings import RecorderSettings

GB = 1e9
NEARLY = 0.97  # Of the budget. A count of the files takes a while, so it is not made for every last frame.
# Generous, so that the estimate runs ahead of the truth.
FRAME_BYTES = 8192
ROW_BYTES = 1024
UNWRITTEN_BYTES = 2_000_000  # A bag's open chunk and its index.


class Budget:
    def __init__(self, folder: Path, settings: RecorderSettings, save: Callable[[], None]) -> None:
        """`save` writes the frames that wait, so that they are counted. A slow disk has many."""
        self._folder, self._settings, self._save = folder, settings, save
        self._tight = False
        self.used_bytes = 0
        """As last counted, plus an estimate of what has been stored since, less what has been deleted."""

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(self._folder).free

    def spend(self, final: FinalFrame, copies_of_image: int) -> None:
        frame = final.frame
        rows = len(final.labels) + len(final.ranges) + len(final.unplaced) + len(frame.detections or ())
        image_bytes = len(frame.picture.jpeg()) if frame.picture else 0
        self.used_bytes += FRAME_BYTES + ROW_BYTES * rows + copies_of_image * image_bytes

    def shortage(self, *, recount: bool = False) -> str | None:
        settings = self._settings
        if self.free_bytes < settings.keep_free_gb * GB:
            return f"the disk has under {settings.keep_free_gb:g} GB free; free some, or lower `keep_free_gb`"
        if recount or self.used_bytes >= settings.budget_gb * GB:
            self._save()
            self.used_bytes = size_of(self._folder) + UNWRITTEN_BYTES
            self._tight = True
        self._tight &= self.used_bytes >= NEARLY * settings.budget_gb * GB
        if self._tight:
            return f"the budget of {settings.budget_gb:g} GB is spent; make room, or raise `budget_gb`"
        return None


def size_of(folder: Path | str) -> int:
    """Drafts are left out: they come and go, and a round's holds links to images that are counted already."""
    with os.scandir(folder) as entries:
        return sum(
            size_of(entry.path)
            if entry.is_dir(follow_symlinks=False)
            else entry.stat(follow_symlinks=False).st_size
            for entry in entries
            if not entry.name.startswith(".draft")
        )
