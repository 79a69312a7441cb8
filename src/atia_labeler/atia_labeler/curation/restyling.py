"""When a camera's images change, its old labels are made to serve again under the new look.

A detector that has gone blind at dusk labels nothing, so there would be nothing else to learn dusk from.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from atia_labeler.curation.quality import Inspector
from atia_labeler.dataset.reader import Dataset, Run
from atia_labeler.examples import Example
from atia_labeler.looks import Look, Restyle, thumbnail

PRESENT_FRAMES = 5
ENOUGH_SHARE = 1 / 3  # With so much of a camera's labels in the present look, no copies are needed.


def present_look(dataset: Dataset, run: Run) -> Look | None:
    """Of a run's last frames, unless nothing can be seen in them."""
    last = dataset.frames(run, dataset.span(run).last_index - PRESENT_FRAMES + 1)
    inspected = (Inspector().inspect(stored.image, None) for stored in last if stored.image)
    looks = [look for fault, look in inspected if look and not fault]
    return Look.typical(looks) if looks else None


def restyled(examples: Sequence[Example], present: Mapping[str, Look]) -> list[Example]:
    """Copies of those that do not look as their camera's images now do."""
    copies = []
    for camera, target in present.items():
        own = [(it, it.look) for it in examples if it.camera == camera and it.look and it.complete]
        unlike = [(it, look) for it, look in own if target.shifts_from(look)]
        if sum(len(it.labels) for it, _ in unlike) <= (1 - ENOUGH_SHARE) * sum(
            len(it.labels) for it, _ in own
        ):
            continue
        styles: dict[tuple[float, ...], Restyle] = {}
        for example, look in unlike:
            alike = tuple(np.log(np.maximum(look, 1e-3)).round(1))
            if alike not in styles:
                styles[alike] = Restyle.towards(target, thumbnail(example.pixels()))
            copies.append(replace(example, restyle=styles[alike], look=target))
    return copies
