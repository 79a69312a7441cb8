"""The annotated video of a run, drawn from what the dataset holds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from atia_core.atomic import replacing
from atia_labeler.dataset.reader import Dataset, Run
from atia_labeler.drawing.clip import Clip
from atia_labeler.drawing.painter import Painter
from atia_labeler.drawing.plan_view import reach_to_show

SAMPLED_LABELS = 5000  # Enough to judge how far away things are.


def write_video(dataset: Dataset, run: Run, on_progress: Callable[[int, int], None]) -> Path:
    path, span = dataset.video_path(run), dataset.span(run)
    painter = Painter(next(dataset.frames(run)).frame.lens, _reach_m(dataset, run))
    with (
        replacing(path) as draft,
        closing(Clip(draft, span.fps, painter.size_px)) as clip,
        ThreadPoolExecutor(1) as encoder,  # It codes one picture while the next is painted.
    ):
        coding = encoder.submit(lambda: None)
        for done, final in enumerate(dataset.final_frames(run), start=1):
            picture = painter.paint(final)
            coding.result()
            coding = encoder.submit(clip.add, picture)
            on_progress(done, span.frames)
        coding.result()
    return path


def _reach_m(dataset: Dataset, run: Run) -> float:
    depths = dataset.database.execute(
        "SELECT depth_m FROM labels JOIN frames ON frames.id = frame_id "
        "WHERE run_id = ? AND use = 'train' AND depth_m NOT NULL "
        "ORDER BY labels.id * 7919 % 10007 LIMIT ?",  # A fixed shuffle.
        (run.id, SAMPLED_LABELS),
    )
    return reach_to_show(depth_m for (depth_m,) in depths)
