"""A note of everything that was made from the dataset and lies outside it, where no erasure reaches."""

import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from atia_labeler.dataset.reader import Dataset

COPIES = "copies.jsonl"


class Copy(BaseModel):
    kind: str
    path: str
    made: datetime
    runs: list[str]
    """The names of those that the dataset then held."""


def note_copy(dataset: Dataset, kind: str, path: Path, noted_in: Path | None = None) -> None:
    folder = noted_in or dataset.folder
    copy = Copy(
        kind=kind,
        path=str(path.absolute()).encode(errors="replace").decode(),
        made=datetime.now().astimezone(),
        runs=[run.name for run in dataset.runs()],
    )
    try:
        _append(folder, [copy])
    except OSError as error:
        print(f"{folder}: {error.strerror}, so `atia forget` will not know of {path}.", file=sys.stderr)


def inherit_copies(source: Dataset, target: Dataset) -> None:
    """For a merge, after which an erasure in `target` must know of them too."""
    known = {it.model_dump_json() for it in copies_of(target.folder)}
    others = (it for it in copies_of(source.folder) if Path(it.path) != target.folder.absolute())
    _append(target.folder, [it for it in others if it.model_dump_json() not in known])


def _append(folder: Path, copies: Iterable[Copy]) -> None:
    with (folder / COPIES).open("a", encoding="utf-8") as file:
        # A line that a kill cut short spoils no other.
        file.writelines(f"\n{copy.model_dump_json()}" for copy in copies)


def copies_of(folder: Path) -> Iterator[Copy]:
    for line in (folder / COPIES).read_bytes().splitlines() if (folder / COPIES).exists() else ():
        try:
            yield Copy.model_validate_json(line)
        except ValidationError:
            continue
