"""`atia merge`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from atia.config import load_config
from atia.setting_options import ConfigFile, override, with_setting_options
from atia.terminal import console, listed, print_rows, progress_bar
from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_labeler.dataset.copies import inherit_copies, note_copy
from atia_labeler.dataset.labels_csv import write_tables
from atia_labeler.dataset.merging import copy_frames
from atia_labeler.dataset.reader import Dataset, Run, open_dataset
from atia_labeler.dataset.writer import DatasetWriter, check_key_is_outside, write_dataset

SHARED = ("policy", "registry")


@with_setting_options()
def merge(
    datasets: Annotated[list[Path], typer.Argument(help="The datasets to take from. They stay as they are.")],
    out: Annotated[Path, typer.Option(help="A new dataset, or one to add to.")],
    mixed: Annotated[
        bool, typer.Option("--mixed", help="Also take what was made under another policy or registry.")
    ] = False,
    config: ConfigFile = None,
    **settings: Any,
) -> None:
    """Merge datasets that were made with one key, with their images, scans and reviewed labels.

    A recording that OUT holds already is not added again, so the same command may be run every night.
    """
    key_file = override(load_config(config), settings).key_file
    check_key_is_outside(key_file, out)
    pseudonyms = Pseudonyms.load(key_file)
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in datasets):
        raise InputError(f"{out} is one of the datasets to take from, or lies in one. Choose another folder.")
    with write_dataset(out, pseudonyms) as target:
        usual = next(reversed(target.runs()), None)
        for folder in datasets:  # All are checked before anything is copied.
            with open_dataset(folder) as source:
                source.check_key(pseudonyms)
                usual = usual or source.runs()[-1]
                for run in () if mixed else source.runs():
                    _check_alike(source, run, usual, target)
        for folder in datasets:
            with open_dataset(folder) as source:
                _take(source, target)
        write_tables(target, out)


def _check_alike(source: Dataset, run: Run, usual: Run, target: DatasetWriter) -> None:
    differing = [name for name in SHARED if run.settings.get(name) != usual.settings.get(name)]
    known = target.find_run(run.recording, run.camera)
    if differing and not (known and known.complete):
        raise InputError(
            f"{source.folder}: {run.name} was made under another {' and '.join(differing)} than "
            f"{usual.name}, so it may show someone who has opted out, or name another device. Label it "
            "again, or `atia forget` whoever must go and add --mixed."
        )


def _take(source: Dataset, target: DatasetWriter) -> None:
    frames, passed = 0, []
    with progress_bar(f"Merging {source.folder.name}", "recordings") as on_progress:
        note_copy(source, "merged dataset", target.folder)
        note_copy(source, "source dataset", source.folder, noted_in=target.folder)
        inherit_copies(source, target)
        for done, run in enumerate(runs := source.runs()):
            on_progress(done, len(runs))
            own = target.find_run(run.recording, run.camera)
            if own and (own.complete or own.settings != run.settings):
                passed.append(run.name)
                continue
            own = own or target.add_run(run)
            frames += copy_frames(source, run, target, own)
            if run.complete:
                target.finish_run(own, run.problems, run.offsets_m)
    console().print(
        f"Merged {frames:,} frames of {source.folder} into {target.folder}.", style="bold", soft_wrap=True
    )
    if passed:
        print_rows([("There already", listed(passed))])
