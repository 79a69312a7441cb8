"""Examples on disk: those that made a model, and those of a frozen set."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from atia_core.boxes import Boxes
from atia_labeler.examples import Example, Wanted
from atia_labeler.learning.cards import Record
from atia_labeler.looks import Look, Restyle

Box = tuple[float, float, float, float]


class StoredExample(BaseModel):
    image: str
    size: tuple[int, int]
    labels: list[tuple[str, float, Box]]
    """Class, confidence and box."""
    ignore: list[Box]
    wanted: tuple[Wanted, ...]
    complete: bool
    unmarked: frozenset[str]
    scene: str
    camera: str
    t_s: float
    look: Look | None
    restyle: Restyle | None

    @classmethod
    def of(cls, example: Example, folder: Path) -> Self:
        """Its image's path starts from `folder`."""
        boxes = example.labels
        return cls(
            image=os.path.relpath(example.image, folder),
            labels=list(
                zip(boxes.names, boxes.scores.round(3).tolist(), boxes.xyxy.round(2).tolist(), strict=True)
            ),
            ignore=example.ignore_xyxy.round(2).tolist(),
            **{name: getattr(example, name) for name in _PLAIN},
        )

    def example(self, folder: Path) -> Example:
        names, scores, xyxy = ([label[column] for label in self.labels] for column in range(3))
        return Example(
            image=folder / self.image,
            labels=Boxes(np.array(xyxy).reshape(-1, 4), np.array(scores), np.array(names, dtype=object)),
            ignore_xyxy=np.array(self.ignore).reshape(-1, 4),
            **{name: getattr(self, name) for name in _PLAIN},
        )


_PLAIN = StoredExample.model_fields.keys() - {"image", "labels", "ignore"}


class Examples(Record):
    examples: list[StoredExample]


def pinned(examples: Iterable[Example], folder: Path) -> list[Example]:
    """With their images in `folder` too, where the labeler's making room does not reach them."""
    folder.mkdir(parents=True, exist_ok=True)
    kept = []
    for example in examples:
        image = folder / f"{example.image.parent.name}-{example.image.name}"
        try:
            image.hardlink_to(example.image)
        except FileExistsError:
            pass
        except FileNotFoundError:
            continue
        except OSError:  # exFAT has no links.
            shutil.copyfile(example.image, image)
        kept.append(replace(example, image=image))
    return kept
