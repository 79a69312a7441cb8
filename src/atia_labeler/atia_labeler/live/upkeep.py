"""Work on live runs that no take has open: mending after a kill, and making room."""

import math
from collections.abc import Collection

from atia_core.recordings.split_bag import SplitBag
from atia_labeler.dataset import schema
from atia_labeler.dataset.reader import Run
from atia_labeler.dataset.writer import DatasetWriter
from atia_labeler.live.take import Take

FRAMES_AT_ONCE = 500  # Where there is no bag, whose splits would say.


def mend(dataset: DatasetWriter) -> None:
    """Finish the bags that were cut short, and remove the images that no frame refers to."""
    for run in _live_runs(dataset):
        if not run.complete:
            last_index = dataset.span(run).last_index
            for image in (dataset.folder / schema.IMAGES / str(run.id)).glob("*.jpg"):
                if image.stem.isdecimal() and int(image.stem) > last_index:
                    image.unlink()
    for bag in (dataset.folder / schema.BAGS).glob("*/"):
        SplitBag(bag).mend()


def delete_oldest(dataset: DatasetWriter, takes: Collection[Take]) -> tuple[int, int]:
    """Delete one split of a training bag, and the frames of its time. Returns frames and bytes.

    The takes must have been saved. Each keeps its latest frames.
    """
    open_bags = {take.run.id: take.bag for take in takes}
    query = "SELECT id, frame FROM frames WHERE run_id = ? ORDER BY frame LIMIT 1"
    firsts = [(dataset.database.execute(query, (run.id,)).fetchone(), run) for run in _live_runs(dataset)]
    for (_, first), run in sorted((it for it in firsts if it[0]), key=lambda it: it[0]):
        bag, last = open_bags.get(run.id) or SplitBag(dataset.bag_path(run)), dataset.span(run).last_index
        starts = [*bag.numbers(), *filter(None, [bag.open_number])]
        later = (start for start in starts if start > first)
        before = min(later, default=last + 1 if starts else first + FRAMES_AT_ONCE)
        if before > last and run.id in open_bags:
            continue
        bag_bytes = bag.drop(before if before <= last else math.inf)
        frames, image_bytes = dataset.delete_frames(run, before)
        return frames, bag_bytes + image_bytes
    return 0, 0


def _live_runs(dataset: DatasetWriter) -> list[Run]:
    return [run for run in dataset.runs() if run.settings.get("live")]
