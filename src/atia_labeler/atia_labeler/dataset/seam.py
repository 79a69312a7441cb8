"""Joins a resumed run to the frames that were stored before it stopped."""

from dataclasses import replace
from itertools import count

from atia_core.records import FinalFrame
from atia_labeler.dataset.reader import Dataset, Run
from atia_labeler.matching import boxes_of, match_boxes

WARM_UP_S = 30.0  # Long enough for the engine to learn the background, the offsets and who carries what.
SAME_OBJECT_IOU = 0.5


class Seam:
    """The new engine sees the last stored frames again, which tells which of its tracks are old ones."""

    def __init__(self, dataset: Dataset, run: Run) -> None:
        self._dataset = dataset
        self._run = run
        span = dataset.span(run)
        self._last_stored_index = span.last_index
        self.restart_index: int = dataset.database.execute(
            "SELECT ifnull(max(frame), 0) FROM frames WHERE run_id = ? AND t_s <= ?",
            (run.id, span.last_t_s - WARM_UP_S),
        ).fetchone()[0]
        (last_track,) = dataset.database.execute(
            "SELECT ifnull(max(track), 0) FROM labels JOIN frames ON frames.id = frame_id WHERE run_id = ?",
            (run.id,),
        ).fetchone()
        self._unused_tracks = count(last_track + 1)
        self._stored_track_of: dict[int, int] = {}

    def join(self, final: FinalFrame) -> FinalFrame | None:
        """The frame with the dataset's track numbers, or None if it is stored already."""
        if self._last_stored_index < 0:
            return final
        if final.frame.index <= self._last_stored_index:
            self._recognise_tracks(final)
            return None
        for label in final.labels:
            if label.track not in self._stored_track_of:
                self._stored_track_of[label.track] = next(self._unused_tracks)
        labels = tuple(replace(label, track=self._stored_track_of[label.track]) for label in final.labels)
        return replace(final, labels=labels)

    def _recognise_tracks(self, final: FinalFrame) -> None:
        for stored in self._dataset.frames(self._run, final.frame.index, final.frame.index):
            pairs = match_boxes(boxes_of(final.labels), boxes_of(stored.labels), SAME_OBJECT_IOU)
            latest = {final.labels[new].track: stored.labels[old].track for new, old in pairs.items()}
            # The match nearest to the seam wins, and a stored number goes to one track only.
            taken = set(latest.values())
            earlier = {new: old for new, old in self._stored_track_of.items() if old not in taken}
            self._stored_track_of = earlier | latest
