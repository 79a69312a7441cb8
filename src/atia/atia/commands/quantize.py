"""`atia quantize`."""

from pathlib import Path
from typing import Annotated

import typer

from atia.terminal import console, print_rows
from atia_core.detectors.cache import local_weights
from atia_core.detectors.exports import int8_folder
from atia_core.detectors.loading import needing_extra
from atia_core.errors import InputError
from atia_labeler.curation.curator import curate
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.learning.store import Store
from atia_labeler.settings import CurationSettings


def quantize(
    dataset: Annotated[Path, typer.Argument(help="A dataset of the site where the model is to run.")],
    model: Annotated[
        str | None, typer.Option(help="Ultralytics weights.  [default: the dataset's model in service]")
    ] = None,
) -> None:
    """Calibrate an INT8 network on a dataset's frames, and check it on others.

    If it is as accurate and faster, it is kept beside the weights, and runs in their place on a CPU.
    """
    with open_dataset(dataset) as opened:
        weights = local_weights(model) if model else Store(dataset).weights_in_service()
        if not weights or not weights.is_file():
            raise InputError(
                f"{model}: no such file" if model else f"{dataset} has no model in service. Give --model."
            )
        curated = curate(opened, CurationSettings())
    with needing_extra("quantizing", "train"):
        from atia_labeler.learning.quantising import quantise

        check = quantise(weights, curated.train, curated.validation)
    verdict = f"Not kept, since {check.objection}." if check.objection else f"Kept as {int8_folder(weights)}."
    console().print(
        f"Checked INT8 on {check.labels:,} held-out labels. {verdict}", style="bold", soft_wrap=True
    )
    print_rows(
        (name, f"AP50 {100 * it.ap50:.1f}, recall {100 * it.recall:.1f}, {1000 * it.frame_s:.1f} ms a frame")
        for name, it in (("Float", check.before), ("INT8", check.after))
    )
