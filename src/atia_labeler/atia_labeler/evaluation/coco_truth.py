"""Reads true labels in COCO's format."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, ValidationError

from atia_core.errors import InputError
from atia_core.limits import MOST_JSON_BYTES, read_whole
from atia_labeler.dataset.reader import Run
from atia_labeler.evaluation.truth import TrueFrame, TrueObject, Truth, atia_class


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class _Image(_Entry):
    id: str
    file_name: str = ""
    frame: int | None = None
    recording: str | None = None
    width: int | None = None
    height: int | None = None


class _Annotation(_Entry):
    image_id: str
    category_id: str
    bbox: tuple[float, float, NonNegativeFloat, NonNegativeFloat]
    iscrowd: bool | None = None
    ignore: bool | None = None
    track_id: str | None = None
    attributes: dict[str, Any] | None = None
    """Where CVAT puts `track_id`."""


class _Category(_Entry):
    id: str
    name: str


class _CocoFile(_Entry):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco_truth(
    path: Path, classes: set[str], run_named: Callable[[str], Run], first_frame: int | None
) -> Truth:
    """`run_named` tells which run a file name belongs to."""
    coco = _parse(path)
    names = {category.id: atia_class(category.name, classes) for category in coco.categories}
    frames: dict[tuple[int, int], TrueFrame] = {}
    frame_of_image: dict[str, TrueFrame] = {}
    for image in coco.images:
        run = run_named(f"{image.recording} {image.file_name}")
        index = _frame_number(path, image) - (first_frame or 0)
        if (run.id, index) in frames or image.id in frame_of_image:
            raise InputError(f"{path}: image {image.id} has the same id or frame number as an earlier image.")
        size_px = (image.width, image.height) if image.width and image.height else None
        frames[run.id, index] = frame_of_image[image.id] = TrueFrame(size_px=size_px)
    for number, annotation in enumerate(coco.annotations):
        if annotation.image_id not in frame_of_image or annotation.category_id not in names:
            raise InputError(f"{path}: annotations.{number} names an image or a category that is not listed.")
        left, top, width, height = annotation.bbox
        frame_of_image[annotation.image_id].objects.append(
            TrueObject(
                class_name=names[annotation.category_id],
                xyxy=(left, top, left + width, top + height),
                identity=annotation.track_id or (annotation.attributes or {}).get("track_id"),
                scored=not (annotation.iscrowd or annotation.ignore),
            )
        )
    source = "`frame`" if all(image.frame is not None for image in coco.images) else "the file names"
    return Truth(frames, set(names.values()), f"COCO; frames numbered by {source}, from {first_frame or 0}")


def _parse(path: Path) -> _CocoFile:
    try:
        return _CocoFile.model_validate_json(read_whole(path, MOST_JSON_BYTES).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the file"
        raise InputError(
            f"{path}: {place}: {fault['msg']}. COCO labels hold images, annotations and categories."
        ) from None


def _frame_number(path: Path, image: _Image) -> int:
    if image.frame is not None:
        return image.frame
    if number := re.search(r"\d+$", PurePosixPath(image.file_name).stem):
        return int(number[0])
    raise InputError(
        f"{path}: image {image.id} ({image.file_name}) does not say which frame it is. "
        "Give each image a `frame`, or end its file name with the frame's number."
    )
