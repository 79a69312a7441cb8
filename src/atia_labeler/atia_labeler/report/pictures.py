"""The page's plots and crops, as addresses that hold their own data."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from atia_core.errors import InputError
from atia_core.picture import Picture
from atia_labeler.learning.cards import Card
from atia_labeler.report.coverage import AXES, THIN, Coverage

MOST_CLASSES = 8
MOST_LINES = 10
TILE_PX = 150
_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "legend.frameon": False,
}


def coverage_plot(coverage: Coverage) -> str:
    names = [name for name, _ in coverage.labels.most_common(MOST_CLASSES)]
    colours = [f"C{number}" for number in range(len(names))]
    with _figure(12, 6.4) as figure:
        by_class, *by_axis, by_place = figure.subplots(2, 3).flat
        bars = by_class.bar(
            range(len(names)), [coverage.labels[it] for it in names], 0.6, color=colours, tick_label=names
        )
        by_class.bar_label(bars, [f"{coverage.tracks[name]:,} tracks" for name in names])
        by_class.set(title="Class", ylabel="labels", xlim=(-0.6, max(len(names), 3) - 0.4))
        for axes, axis in zip(by_axis, AXES, strict=True):
            counts, places, width = coverage.counts[axis.title], np.arange(len(axis.bins)), 0.8 / len(names)
            axes.set_title(f"{axis.title} ({axis.unit})")
            if not counts:
                axes.text(0.5, 0.5, "not known", ha="center", color="0.4")
                axes.set_axis_off()
                continue
            for number, name in enumerate(names):
                axes.bar(
                    places - 0.4 + width * (number + 0.5), counts.get(name, 0), width, color=colours[number]
                )
            axes.axhline(THIN, color="0.3", linewidth=0.8, linestyle="--")
            edges = [f"{it:g}" if it < np.inf else "" for it in axis.edges]
            axes.set_xticks(np.arange(len(edges)) - 0.5, edges)
            axes.set_yscale("log")
            axes.yaxis.set(major_formatter="{x:,.0f}", minor_formatter="")
            axes.set_ylim(0.8, 1.5 * max(THIN, *(it.max() for it in counts.values())))
        figure.colorbar(
            by_place.imshow(np.ma.masked_equal(coverage.places, 0), "YlGnBu", vmin=0, aspect="auto")
        )
        by_place.set(title="Place in the image", xticks=[], yticks=[], facecolor="0.85")
        return _png(figure)


def history_plot(cards: Mapping[int, Card]) -> str | None:
    """A line for each frozen set and class, since an average would shift as sets are added."""
    lines: dict[str, dict[int, float]] = {}
    for number, card in cards.items():
        for it in card.verdict.comparisons if card.verdict else ():
            lines.setdefault(f"{it.set}: {it.class_name}, {it.figure}", {})[number] = 100 * it.candidate
    if not lines:
        return None
    longest = sorted(lines, key=lambda name: -len(lines[name]))[:MOST_LINES]
    with _figure(12, 3.2) as figure:
        axes = figure.subplots()
        for name in longest:
            axes.plot(list(lines[name]), list(lines[name].values()), "o-", label=name, clip_on=False)
        axes.set(
            xlabel="model", ylabel="per cent", ylim=(0, 100), xticks=list(cards)[:: len(cards) // 20 + 1]
        )
        figure.legend(loc="outside right upper")
        return _png(figure)


def tile(image: Path | None, xyxy: Sequence[float] | None = None) -> str | None:
    """The whole image, or a box in it with its surroundings. None if it cannot be read."""
    try:
        pixels = Picture(jpeg=image.read_bytes()).pixels() if image else None
    except (InputError, OSError, cv2.error):
        pixels = None
    if pixels is None:
        return None
    if xyxy is None:
        scale = TILE_PX / max(pixels.shape)
        return _jpeg(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    corners = np.reshape(xyxy, (2, 2))
    scale = TILE_PX / (1.6 * max(*np.ptp(corners, axis=0), 1))
    shift = TILE_PX / 2 - scale * corners.mean(axis=0)
    crop = cv2.warpAffine(pixels, np.column_stack([scale * np.eye(2), shift]), (TILE_PX, TILE_PX))
    first, last = (scale * corners + shift).astype(int).tolist()
    return _jpeg(cv2.rectangle(crop, first, last, (0, 220, 255), 1))


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    with mpl.rc_context(_STYLE):
        yield Figure((width, height), dpi=130, layout="constrained")


def _png(figure: Figure) -> str:
    figure.savefig(file := io.BytesIO(), format="png")
    return _address("png", file.getvalue())


def _jpeg(pixels: Any) -> str:
    return _address("jpeg", Picture(pixels=pixels).jpeg())


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
