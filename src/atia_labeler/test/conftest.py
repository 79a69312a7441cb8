"""Made-up final frames, and datasets of them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from atia_core.classes import BUILT_IN_CLASSES
from atia_core.lens import Lens
from atia_core.picture import Picture
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import FinalFrame, Frame, Label, Range
from atia_labeler.dataset.frame_writer import FrameWriter
from atia_labeler.dataset.writer import write_dataset
from atia_labeler.settings import LabelerSettings

LENS = Lens(320, 240, 300.0, 300.0, 160.0, 120.0, distortion=(-0.1, 0.0, 0.0, 0.0, 0.0))
LOOKING_ALONG_X = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 2], [0, 0, 0, 1.0]])


class Street:
    """Ann walks right with a phone, a car stands, and something doubtful overlaps the car. 5 frames/s."""

    pseudonyms = Pseudonyms(bytes(32))
    ann = Label("person", (20, 60, 50, 140), "train", 0.96, 1, (8, 2.5, 0), 8, 1.2, ("Ann", "watch"), 0.99)
    car = Label("car", (180, 100, 260, 160), "train", 0.85, 2, (12, -2.25, 0), 12, 0, filled=True)
    doubtful = Label("person", (240, 80, 300, 200), "ignore", 0.3, 3, (10, -3, 0), 10, 0)

    def __init__(self, folder: Path):
        self.folder = folder

    def frame(self, index, labels=None, pictured=True):
        stamp_ns = 1_700_000_000_000_000_000 + index * 200_000_000
        picture = Picture(pixels=np.full((240, 320, 3), 200, np.uint8)).compressed() if pictured else None
        ann = replace(self.ann, xyxy=(20 + index % 100, 60, 50 + index % 100, 140))
        return FinalFrame(
            Frame("digest", "front", index, stamp_ns, index / 5, LENS, LOOKING_ALONG_X, 2.0, picture),
            (ann, self.car, self.doubtful) if labels is None else tuple(labels),
            (
                Range(stamp_ns, "pole", "Ann", 8.5, (0, 3, 2), -60.0),
                Range(stamp_ns, "pole", "behind", 5.0, (0, 3, 2), None, 0.4),
            ),
            ("behind",),
        )

    def frames(self, count, **options):
        return [self.frame(index, **options) for index in range(count)]

    def writer(self):
        return write_dataset(self.folder, self.pseudonyms)

    def store(self, finals, recording="digest", source="street", settings=None, finish=True):
        with self.writer() as dataset:
            dataset.add_classes(BUILT_IN_CLASSES)
            run = dataset.start_run(recording, "front", source, settings or {})
            with FrameWriter(dataset, run, LabelerSettings()) as writer:
                for final in finals:
                    writer.add(final)
            return dataset.finish_run(run, {}, {}) if finish else run


@pytest.fixture
def street(tmp_path):
    return Street(tmp_path / "dataset")
