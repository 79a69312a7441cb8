"""The camera's image with its labels."""

from math import isfinite

import cv2
import numpy as np

from atia_core.arrays import Pixels
from atia_core.boxes import intersection
from atia_core.drawing import pen
from atia_core.records import FinalFrame, Label

TAG_HEIGHT_PX = 16
TAG_LEVELS = 4  # A tag climbs at most this far above its box to keep clear of others.

Rectangle = tuple[int, int, int, int]


def draw_camera_view(final: FinalFrame, width_px: int, height_px: int, palette: pen.Palette) -> Pixels:
    lens, picture = final.frame.lens, final.frame.picture
    canvas: Pixels
    if picture:
        shrinking = lens.width > 1.5 * width_px
        method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        canvas = cv2.resize(picture.pixels(), (width_px, height_px), interpolation=method)
    else:
        canvas = np.full((height_px, width_px, 3), pen.GRID, np.uint8)
        pen.text(canvas, "no image", 12, 22, pen.MUTED)

    scale = (width_px / lens.width, height_px / lens.height) * 2
    tags: list[tuple[Rectangle, str, pen.Colour]] = []
    for label in sorted(final.labels, key=lambda label: (not label.devices, label.track)):
        left, top, right, bottom = np.multiply(label.xyxy, scale).round().astype(int).tolist()
        colour = palette.of_label(label)
        if label.use == "ignore":
            pen.dashed_box(canvas, (left, top, right, bottom), pen.mix(colour, pen.BRIGHT, 0.5))
            continue
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, 2 if label.devices else 1)
        words = _caption(label)
        place = _free_place(left, top, pen.text_width(words) + 8, width_px, [tag[0] for tag in tags])
        if place:
            cv2.line(canvas, (left, place[3]), (left, top), colour)
            tags.append((place, words, colour))
    for (left, top, right, bottom), words, colour in tags:
        if colour == pen.BRIGHT:  # Without a device it is see-through, so that names stand out.
            canvas[top:bottom, left:right] //= 3
            pen.text(canvas, words, left + 4, bottom - 4, colour)
        else:
            canvas[top:bottom, left:right] = colour
            pen.text(canvas, words, left + 4, bottom - 4, pen.BACKGROUND)
    return canvas


def _caption(label: Label) -> str:
    name = pen.short_name(label.devices[0]) if label.devices else label.class_name
    return f"{name}  {label.depth_m:.1f} m" if isfinite(label.depth_m) else name


def _free_place(
    left: int, top: int, width: int, canvas_width: int, taken: list[Rectangle]
) -> Rectangle | None:
    left = max(min(left - 1, canvas_width - width), 0)
    for level in range(TAG_LEVELS):
        bottom = max(top - level * (TAG_HEIGHT_PX + 1), TAG_HEIGHT_PX)
        place = (left, bottom - TAG_HEIGHT_PX, left + width, bottom)
        if not intersection(np.array([place]), np.array(taken).reshape(-1, 4)).any():
            return place
    return None
