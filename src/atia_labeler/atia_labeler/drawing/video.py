"""The annotated video of a run, drawn from what the dataset holds."""

from collections.abc import Callable
from pathlib import Path

import cv2

from atia_core.atomic import replacing
from atia_core.errors import InputError
from atia_labeler.dataset.reader import Dataset, Run
from atia_labeler.drawing.painter import Painter
from atia_labeler.drawing.plan_view import reach_to_show

SAMPLED_LABELS = 5000  # Enough to judge how far away things are.


def write_video(dataset: Dataset, run: Run, on_progress: Callable[[int, int], None]) -> Path:
    path, span = dataset.video_path(run), dataset.span(run)
    painter = Painter(next(dataset.frames(run)).frame.lens, _reach_m(dataset, run))
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as draft:
        # MPEG-4 part 2 is the one MP4 codec that every build of OpenCV can write.
        fps = max(round(span.fps, 2), 1.0)
        video = cv2.VideoWriter(str(draft.resolve()), cv2.VideoWriter.fourcc(*"mp4v"), fps, painter.size_px)
        try:
            for done, final in enumerate(dataset.final_frames(run), start=1):
                video.write(painter.paint(final))
                on_progress(done, span.frames)
        finally:
            video.release()
        # OpenCV reports no failure to write, so the file has to show that it is whole.
        if cv2.VideoCapture(str(draft.resolve())).get(cv2.CAP_PROP_FRAME_COUNT) < span.frames:
            raise InputError(f"{path} could not be written. The labels are safe. Is the disk full?")
    return path


def _reach_m(dataset: Dataset, run: Run) -> float:
    depths = dataset.database.execute(
        "SELECT depth_m FROM labels JOIN frames ON frames.id = frame_id "
        "WHERE run_id = ? AND use = 'train' AND depth_m NOT NULL "
        "ORDER BY labels.id * 7919 % 10007 LIMIT ?",  # A fixed shuffle.
        (run.id, SAMPLED_LABELS),
    )
    return reach_to_show(depth_m for (depth_m,) in depths)
