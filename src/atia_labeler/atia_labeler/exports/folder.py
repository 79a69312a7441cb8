"""The folder that an export goes into, and the names of the images in it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from atia_core.errors import InputError
from atia_labeler.dataset.reader import Run

MANIFEST = ".atia-export"
"""Lists the entries that the export made, which are all that the next one may replace."""
_DRAFT = ".atia-export-draft"


def image_name(run: Run, index: int) -> str:
    """It survives a trip through an annotation tool, so `atia evaluate` can tell the frame from it."""
    return f"{run.name}_{index:06}.jpg"


@contextmanager
def export_folder(out: Path) -> Iterator[Path]:
    """Give an empty folder to fill. If all goes well, its entries replace the previous export's in `out`."""
    manifest, draft = out / MANIFEST, out / _DRAFT
    is_new = not out.exists()
    present = {path.name for path in out.iterdir()} - {MANIFEST, _DRAFT} if out.is_dir() else set()
    if out.is_file() or (present and not manifest.is_file()):
        raise InputError(f"{out} exists and is not an earlier export. Choose a new or an empty folder.")
    previous = present & set(manifest.read_text(encoding="utf-8").splitlines()) if present else set()

    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        made = {path.name for path in draft.iterdir()}
        if foreign := made & (present - previous):
            raise InputError(
                f"{out / min(foreign)} is not from an export. Move it, or choose another folder."
            )
        _list(manifest, made | previous)  # Whenever this is killed, the manifest covers what is there.
        for name in previous:
            (out / name).rename(draft / f".previous-{name}")
        for name in made:
            (draft / name).rename(out / name)
        _list(manifest, made)
    finally:
        shutil.rmtree(draft)
        if is_new and not any(out.iterdir()):
            out.rmdir()


def _list(manifest: Path, names: set[str]) -> None:
    manifest.write_text("".join(f"{name}\n" for name in sorted(names)), encoding="utf-8")
