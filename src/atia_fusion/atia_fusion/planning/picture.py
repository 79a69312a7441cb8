"""A forecast as maps from above."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from atia_core.arrays import Floats, Mask
from atia_core.drawing.pen import short_name
from atia_fusion.planning.forecast import Forecast
from atia_fusion.planning.ground import Ground

MOST_NAMES = 24
EXAMPLES = (0.08, 0.45, 0.85)  # Places whose patches are drawn, as quantiles of the patches' areas.
OUTLINE_PLACES = 300_000
_STYLE: Any = {"text.parse_math": False, "font.size": 10, "hatch.linewidth": 0.6, "hatch.color": "0.2"}
_COLOURS = ListedColormap(mpl.colormaps["YlOrRd"](np.linspace(0, 0.78, 256)))
_HALO = [withStroke(linewidth=2.5, foreground="white")]
_ANCHOR: Any = {"marker": "^", "color": "black", "markeredgecolor": "white", "markersize": 10, "ls": ""}
_CAMERA: Any = _ANCHOR | {"marker": "s", "color": "#1565c0", "markersize": 13}
_EXAMPLE: Any = {"marker": "o", "color": "#263238", "markersize": 4, "linewidth": 1.1}
_HATCH = "///"


def draw_forecast(forecast: Forecast, title: str, path: Path) -> None:
    ground, positions = forecast.ground, forecast.positions
    maps, shape = 2 if positions else 1, float(np.ptp(ground.y) / np.ptp(ground.x))
    is_wide = shape < 0.45
    size = (12, 1.3 + maps * (1.5 + 11 * shape)) if is_wide else (3 + 5.5 * maps, 2 + 5.6 * min(shape, 1.4))
    fine = ground.refined(OUTLINE_PLACES)
    in_view = forecast.view.covers(fine.xy)
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=size, layout="constrained")
        figure.suptitle(title)
        panels = figure.subplots(*((maps, 1) if is_wide else (1, maps)), squeeze=False).ravel()
        side = "bottom" if is_wide else "right"
        if positions:
            panels[0].set_title("Where: a tracked walker's error, by radio alone", loc="left", weight="bold")
            _shade(panels[0], forecast, positions.median_m, "median error (m)", side)
            panels[0].contourf(*_grid(ground, positions.mirrored), [0.5, 2], colors="none", hatches=[_HATCH])
        panels[-1].set_title("Who: where two people are hard to tell apart", loc="left", weight="bold")
        _shade(panels[-1], forecast, forecast.confusion_m2, "ground with the same ranges (m²)", side)
        panels[-1].contourf(*_grid(fine, in_view), [-1, 0.5], colors="0.95")
        _draw_examples(panels[-1], forecast, fine, in_view)
        for axes in panels:
            _outline(axes, fine, in_view, _CAMERA["color"])
            _draw_rig(axes, forecast)
            axes.set(xlim=ground.x[[0, -1]], ylim=ground.y[[0, -1]], aspect="equal")
            axes.set(xlabel=f"x in {forecast.view.layout.frame} (m)", ylabel="y (m)")
        figure.legend(handles=_legend(forecast), loc="outside lower center", ncols=5, frameon=False)
        figure.savefig(path, format="png", dpi=120, bbox_inches="tight", pad_inches=0.2)


def _grid(ground: Ground, values: Floats) -> tuple[Floats, Floats, Floats]:
    return ground.x, ground.y, values.reshape(len(ground.y), -1).astype(float)


def _shade(axes: Axes, forecast: Forecast, values: Floats, label: str, side: Any) -> None:
    least, most = np.quantile(values[forecast.in_view], [0, 0.98])
    levels = MaxNLocator(9, steps=[1, 2, 5, 10]).tick_values(min(least, most / 2), most)
    x, y, table = _grid(forecast.ground, values)
    smooth = gaussian_filter(table, 1, mode="nearest").clip(levels[0])  # Takes the sampling noise off.
    filled = axes.contourf(x, y, smooth, levels, cmap=_COLOURS, extend="max")
    axes.figure.colorbar(filled, ax=axes, location=side, label=label, shrink=0.7, aspect=35, pad=0.03)


def _outline(axes: Axes, ground: Ground, inside: Mask, colour: str) -> None:
    if inside.any() and not inside.all():
        axes.contour(*_grid(ground, inside), [0.5], colors=colour, linewidths=1.2)


def _draw_examples(axes: Axes, forecast: Forecast, fine: Ground, in_view: Mask) -> None:
    xy, places = forecast.ground.xy, np.flatnonzero(forecast.in_view)
    ranked = places[np.argsort(forecast.confusion_m2[places])]
    taken = np.zeros_like(in_view)
    for quantile in EXAMPLES:
        # Of the places that are about as good, one that is well inside the map.
        alike = ranked[int(len(ranked) * (quantile - 0.05)) : int(len(ranked) * (quantile + 0.05)) + 1]
        place = alike[np.linalg.norm(xy[alike] - xy[places].mean(axis=0), axis=1).argmin()]
        patch = forecast.confusion.patch(place, fine.xy) & in_view
        if not (patch & taken).any():
            taken |= patch
            _outline(axes, fine, patch, _EXAMPLE["color"])
            axes.plot(*xy[place], **_EXAMPLE)


def _draw_rig(axes: Axes, forecast: Forecast) -> None:
    layout, corners = forecast.view.layout, forecast.ground.xy[[0, -1]]
    reach_m = 0.1 * np.ptp(forecast.ground.x)
    for pose in layout.cameras.values():
        arrow = {"arrowstyle": "->", "color": _CAMERA["color"]}
        axes.annotate("", pose.apply((0, 0, reach_m))[:2], pose.xyz[:2], arrowprops=arrow)
        axes.plot(*pose.xyz[:2], **_CAMERA)
    xy = np.array(list(layout.anchors.values()))[:, :2]
    shown = ((xy >= corners[0]) & (xy <= corners[1])).all(axis=1)
    axes.plot(*xy[shown].T, **_ANCHOR, clip_on=False, in_layout=False, zorder=4)
    for name, place in zip(layout.anchors, xy, strict=True) if len(xy) <= MOST_NAMES else ():
        # Each name points away from the others, which keeps a vehicle's apart, but stays on the map.
        away = np.where(place > xy.mean(axis=0), 1, -1)
        right, up = np.where(np.abs(place - corners).min(axis=0) < reach_m / 3, -away, away)
        words: Any = {"ha": "left" if right > 0 else "right", "va": "center", "path_effects": _HALO}
        axes.annotate(short_name(name), place, (8 * right, 10 * up), textcoords="offset points", **words)


def _legend(forecast: Forecast) -> list[Any]:
    mirrored = forecast.positions is not None and forecast.positions.mirrored.any()
    entries = [
        (True, Line2D([], [], label="anchor", **_ANCHOR)),
        (forecast.view.layout.cameras, Line2D([], [], label="camera", **_CAMERA)),
        (forecast.view.lens, Line2D([], [], label="edge of the view", color=_CAMERA["color"])),
        (mirrored, Patch(fill=False, hatch=_HATCH, label="has a mirror image")),
        (True, Line2D([], [], label="a person, and the ground with their ranges", **_EXAMPLE)),
    ]
    return [handle for wanted, handle in entries if wanted]
