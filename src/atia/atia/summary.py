"""What `atia label` says when it is done."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from atia.labelling import Outcome
from atia.terminal import console, listed, print_rows
from atia_labeler.dataset.labels_csv import LABELS_CSV
from atia_labeler.dataset.reader import Dataset, Run
from atia_labeler.dataset.tally import tally


def print_outcomes(path: Path, dataset: Dataset, outcomes: Sequence[Outcome], seconds: float) -> None:
    headline = _headline(path, max(outcomes, key=lambda it: it.frames_added), seconds)
    console().print(headline, style="bold", soft_wrap=True)
    for outcome in outcomes:
        rows = {"Camera": outcome.run.camera * (len(outcomes) > 1)} | _rows(dataset, outcome.run)
        print_rows((heading, text) for heading, text in rows.items() if text)


def _rows(dataset: Dataset, run: Run) -> dict[str, str]:
    span, counts = dataset.span(run), tally(dataset, run)
    train = counts.train.total()
    by_class = ", ".join(f"{labels:,} {name}" for name, labels in counts.train.most_common())
    events = Counter(stored.event.kind for stored in dataset.events(run))
    return {
        "Frames": f"{span.frames:,} over {span.last_t_s - span.first_t_s:,.1f} s"
        + ("" if span.images else ", without images"),
        "Model run by": run.settings.get("runtime") or "",
        "Labels": f"{train:,} to train on{f' ({by_class})' if train else ''}, {counts.ignore:,} to ignore, "
        f"on {_counted(counts.tracks, 'track')}",
        "Radio confirmed": f"{counts.confirmed:,} training labels ({counts.confirmed / max(train, 1):.0%}), "
        f"from {_counted(len(counts.devices_seen), 'device')}",
        "Heard, never seen": listed(sorted(counts.devices_never_seen)) or "none",
        "Masked": f"{counts.masked:,} frames, in part or whole"
        * bool(counts.masked or run.settings.get("policy")),
        "Events": ", ".join(f"{times:,} {kind}" for kind, times in events.most_common()),
        "Range offsets": listed(
            f"{anchor} {offset_m:+z.2f} m" for anchor, offset_m in sorted(run.offsets_m.items())
        ),
        "Survived": "\n".join(f"{times:,} {problem}" for problem, times in run.problems.items()),
    }


def print_next_steps(dataset: Dataset, videos: Iterable[Path]) -> None:
    folder = shlex.quote(str(dataset.folder))
    has_images = all(dataset.span(run).images for run in dataset.runs())
    export_format = "yolo" if has_images else "coco"
    out = shlex.quote(f"{dataset.folder.resolve().name}-{export_format}")
    lines = [
        "",
        f"Labels  {dataset.folder / LABELS_CSV}",
        *(f"Video   {video}" for video in videos),
        f"Next    atia report {folder}",
        *[f"        atia review {folder}"] * has_images,
        *[f"        atia train {folder} --out model"] * has_images,
        f"        atia export {folder} --format {export_format} --out {out}",
        f"        atia evaluate {folder} --truth YOUR_LABELS.json",
    ]
    console().print("\n".join(lines), soft_wrap=True)


def _headline(path: Path, outcome: Outcome, seconds: float) -> str:
    if not outcome.run.complete:
        return f"Stopped in {path}. Run the same command again to carry on."
    if not outcome.frames_added:
        return f"{path} is labelled already, so nothing was added. --redo labels it again."
    resumed = f", resuming after {outcome.frames_before:,} frames" if outcome.frames_before else ""
    return f"Labelled {path} in {seconds:.1f} s{resumed}."


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
