"""Mistakes that leave every line of a recording readable and all its labels wrong."""

import math
from collections.abc import Iterator
from itertools import starmap

import numpy as np

from atia_core.frame_names import VEHICLE_FRAMES
from atia_core.limits import SPELL_S, radio_overload
from atia_core.recordings.placement import Placement
from atia_core.recordings.source import NS_PER_S, Source

LONGEST_MEDIAN_M = 250.0  # No WiFi or UWB radio measures so far half of the time.
_FARTHEST_ANCHOR_M = 500.0
TOLERABLE_SKEW_S = 1.0  # Drivers deliver a burst's result some tenths of a second after measuring it.


def range_faults(source: Source, rig_offset_s: float) -> Iterator[str]:
    yield from _overload(source)
    yield from _wrong_unit(source)
    yield from _wrong_clock(source, rig_offset_s)


def _overload(source: Source) -> Iterator[str]:
    spells = source.timeline.database.execute(
        "SELECT count(DISTINCT device), count(DISTINCT anchor), count(*) FROM ranges GROUP BY stamp_ns / ?",
        (SPELL_S * NS_PER_S,),
    )
    if cause := next(filter(None, starmap(radio_overload, spells)), None):
        yield f"{source.origins.ranges}: {cause}"


def _wrong_unit(source: Source) -> Iterator[str]:
    """By anchor, since radios of two makes may share a rig."""
    suspects = source.timeline.database.execute(
        "SELECT anchor, count(*) FROM ranges WHERE range_m > 0 GROUP BY anchor "
        "HAVING count(*) >= 3 AND avg(range_m > ?) > 0.5",
        (LONGEST_MEDIAN_M,),
    ).fetchall()
    if suspects:
        anchor, count = suspects[0]
        (median,) = source.timeline.row(
            "SELECT range_m FROM ranges WHERE anchor = ? AND range_m > 0 ORDER BY 1 LIMIT 1 OFFSET ?",
            anchor,
            count // 2,
        )
        yield (
            f"{source.origins.ranges}: the median range from {anchor} is {median:g}, which looks like "
            "millimetres or centimetres; give ranges in metres"
        )


def _wrong_clock(source: Source, rig_offset_s: float) -> Iterator[str]:
    count, first_ns, last_ns = source.timeline.row(
        "SELECT count(*), min(stamp_ns), max(stamp_ns) FROM ranges"
    )
    source.count("recording whose radios gave no reading", not count and not source.faults)
    if not count or not source.span_ns:
        return
    start_ns, end_ns = source.span_ns
    offset_s = source.settings.range_clock_offset_s + rig_offset_s
    first_s, last_s = ((stamp_ns - start_ns) / NS_PER_S + offset_s for stamp_ns in (first_ns, last_ns))
    length_s = (end_ns - start_ns) / NS_PER_S
    times = f"ranges run from {first_s:.1f} to {last_s:.1f} s, and frames from 0 to {length_s:.1f} s"
    zero_ns = start_ns - round(offset_s * NS_PER_S)
    during, fractional = source.timeline.row(
        "SELECT total(stamp_ns BETWEEN ? AND ?), total(stamp_ns % ? != 0) FROM ranges",
        zero_ns - NS_PER_S,
        zero_ns + end_ns - start_ns + NS_PER_S,
        NS_PER_S,
    )
    skew_s = source.range_skew_s
    if not fractional and length_s and (last_s - first_s) / length_s > 300:
        yield f"{source.origins.ranges}: {times}, which looks like milliseconds; give times in seconds"
    elif not during:
        likely_s = (offset_s - first_s if skew_s is None else -skew_s) - rig_offset_s
        yield (
            f"{source.origins.ranges}: the clocks of ranges and images do not overlap: {times}; "
            f"if they were recorded together, set `range_clock_offset_s` to about {likely_s:.2f}"
        )
    elif skew_s is not None and abs(skew_s + offset_s) > TOLERABLE_SKEW_S:
        fix = f"range_clock_offset_s: {-skew_s - rig_offset_s:.2f}"
        source.count(f"ranges on a clock that seems to be off (try `{fix}`)", count)


def detection_faults(source: Source) -> Iterator[str]:
    if source.lens is None:
        return
    count, flat, outside, widest, best, numbered = source.timeline.row(
        "SELECT count(*), total(NOT ifnull(x2 > x1 AND y2 > y1 AND score NOT NULL, 0)), "
        "total(x1 > ? OR y1 > ?), max(x2), max(score), total(name NOT GLOB '*[^0-9]*') FROM boxes",
        source.lens.width,
        source.lens.height,
    )
    if not count:
        return
    origin = source.origins.detections
    if widest is not None and widest <= 2:
        yield f"{origin}: the boxes are fractions of the image; give them in pixels"
    elif flat > max(count / 4, 2):
        yield f"{origin}: {flat:.0f} of {count} boxes have no area; give right and bottom, not a size"
    elif outside > max(count / 10, 2):
        yield (
            f"{origin}: {outside:.0f} of {count} boxes lie outside the {source.lens.width} x "
            f"{source.lens.height} image; give them in pixels of the image as recorded"
        )
    if best is not None and best > 1.001:
        yield f"{origin}: scores reach {best:g}; give them from 0 to 1"
    source.count("detections with no area", int(flat))
    source.count("detections whose class is a number (name it in `class_names`)", int(numbered))


def axes_fault(frame: str, down_up: float, view_up: float) -> str | None:
    """From how far the image's down and the view point upwards.

    Body axes put `down` on the level and the view in the sky. A camera that looks straight down has `down`
    on the level too, but not that view.
    """
    if abs(down_up) >= 0.35 or view_up <= 0.1:
        return None
    return (
        f"`{frame}` seems to be a body frame (x forward, z up), not an optical one (z forward, y down) in a "
        f"z-up world; the camera looks {math.degrees(math.asin(min(view_up, 1))):.0f} degrees up, so set "
        "`camera_axes` to `body`, or to `optical` if it does look there"
    )


def geometry_faults(source: Source, placement: Placement, stamps_ns: list[int]) -> Iterator[str]:
    """Judged at `stamps_ns`, which are spread over the frames."""
    origin = source.origins.poses
    posed = [(stamp_ns, pose) for stamp_ns in stamps_ns if (pose := placement.camera_at(stamp_ns))]
    if not posed:
        yield f"{origin}: no pose of the camera lies near any frame's time; put both on one clock"
        return

    _, down_up, view_up = np.median([pose.matrix()[2, :3] for _, pose in posed], axis=0)
    if source.settings.camera_axes is None and (
        fault := axes_fault(placement.camera_frame, down_up, view_up)
    ):
        yield f"{origin}: {fault}"
    elif source.settings.camera_axes is None and down_up > -0.35 and view_up > -0.7:
        source.count("camera on its side or upside down (if it is not, see `camera_axes`)")

    if placement.world_frame.rpartition("/")[2] in VEHICLE_FRAMES:
        source.count("vehicle with no odometry, taken to stand still")

    stamp_ns, _ = posed[len(posed) // 2]
    height_m = placement.height_at(stamp_ns)
    if height_m is not None and not 0 < height_m <= 200:
        yield f"{origin}: the camera is {height_m:g} m above the ground frame; give `height_m` in the rig"
    for (name, _), chain in placement.anchors.items():
        distance_m = min(math.dist(chain.at(stamp_ns).xyz, pose.xyz) for stamp_ns, pose in posed)
        if distance_m > _FARTHEST_ANCHOR_M:
            yield (
                f"{source.origins.anchors}: anchor {name} is never within {distance_m:.0f} m of the camera; "
                "give both in metres, from one origin"
            )
            break
