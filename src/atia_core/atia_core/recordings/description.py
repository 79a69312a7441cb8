"""What a recording holds, in words. Devices are only counted, since their names may identify people."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from atia_core.recordings.placement import Placement
from atia_core.recordings.recording import UNPOSED, Recording
from atia_core.recordings.source import NS_PER_S, Source
from atia_core.records import Point, Range
from atia_core.screening import RangeScreen


def describe(recording: Recording) -> Iterator[str]:
    source, screen = recording.source, RangeScreen()
    yield f"{recording.path}: {source.kind}, identity {recording.identity}"
    yield ""
    sections = {
        "Contents": _contents(source),
        "TF": _transforms(source),
        "Camera": _camera(recording),
        "Ranges": _ranges(recording, screen),
        "Detections": _detections(source),
        "Survived": _survived(recording, screen),
    }
    for title, section in sections.items():
        if lines := [f"  {line}".rstrip() for line in section]:
            yield from (title, *lines, "")


def _columns(rows: Iterable[tuple[str, ...]], alignments: str) -> Iterator[str]:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        yield "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True)
        )


def _point(xyz: Point) -> str:
    return "({:.2f}, {:.2f}, {:.2f})".format(*xyz)


def _contents(source: Source) -> Iterator[str]:
    return _columns(
        (
            (name, kind, str(entries), f"{(entries - 1) / span_s:.1f} Hz" if span_s > 0.01 else "", role)
            for name, kind, entries, span_s, role in source.streams
        ),
        "<<>><",
    )


def _transforms(source: Source) -> Iterator[str]:
    if any(stream.role == "transforms" for stream in source.streams):
        for child, link in source.tree.links.items():
            yield f"{link.parent} -> {child}" + " (moves)" * link.moves


def _camera(recording: Recording) -> Iterator[str]:
    source, placement = recording.source, recording.placement
    if source.span_ns and source.frame_count:
        length_s = (source.span_ns[1] - source.span_ns[0]) / NS_PER_S
        pictures = "" if source.has_pictures else ", without pictures"
        yield f"{source.camera}: {source.frame_count} frames over {length_s:.1f} s{pictures}"
    if lens := source.lens:
        distortion = f"{lens.model} distortion" if lens.distortion else "no distortion"
        yield (
            f"{lens.width} x {lens.height} px, focal length ({lens.fx:.1f}, {lens.fy:.1f}), "
            f"centre ({lens.cx:.1f}, {lens.cy:.1f}), {distortion}"
        )
    if placement and source.span_ns:
        yield from _pose(recording, placement, source.span_ns[0])


def _pose(recording: Recording, placement: Placement, first_ns: int) -> Iterator[str]:
    pose = placement.camera.at(first_ns)
    if recording.fixed_camera:
        yield f"fixed at {_point(pose.xyz)} in `{placement.world_frame}`"
    else:
        path = (placement.camera.at(ns).xyz for ns in recording.sampled_stamps_ns())
        yield f"travels {sum(math.dist(a, b) for a, b in pairwise(path)):.0f} m in `{placement.world_frame}`"
    down_deg = -math.degrees(math.asin(max(-1, min(pose.matrix()[2, 2], 1))))
    height_m = placement.height_at(first_ns)
    height = "height unknown (give `height_m` in the rig)" if height_m is None else f"{height_m:.2f} m high"
    yield f"looks {abs(down_deg):.1f} degrees {'up' if down_deg < 0 else 'down'}, {height}"


def _ranges(recording: Recording, screen: RangeScreen) -> Iterator[str]:
    source = recording.source
    count, devices, first_ns, last_ns = source.timeline.row(
        "SELECT count(*), count(DISTINCT device), min(stamp_ns), max(stamp_ns) FROM ranges"
    )
    if not count:
        return
    yield f"{count} readings of {devices} devices over {(last_ns - first_ns) / NS_PER_S:.1f} s"
    if source.range_skew_s is not None:
        yield f"clock skew {source.range_skew_s:+.3f} s against the images, by when each reached the recorder"
    usable: Counter[str] = Counter()
    total_m: dict[str, float] = {}
    for stamp_ns, anchor, device, range_m, *_ in source.timeline.readings():
        if screen.accept(Range(stamp_ns, anchor, device, range_m, (0, 0, 0))):
            usable[anchor] += 1
            total_m[anchor] = total_m.get(anchor, 0) + range_m
    places = _anchor_places(recording.placement, first_ns) if recording.placement else {}
    yield from _columns(
        (
            (name, f"{number} usable", f"mean {total_m[name] / number:.1f} m", places.get(name, "not placed"))
            for name, number in sorted(usable.items())
        ),
        "<>><",
    )


def _anchor_places(placement: Placement, stamp_ns: int) -> dict[str, str]:
    return {
        name: f"rides at {_point(placement.anchor_on_camera(name, frame).at(stamp_ns).xyz)} from the camera"
        if chain.varies
        else f"fixed at {_point(chain.at(stamp_ns).xyz)}"
        for (name, frame), chain in placement.anchors.items()
    }


def _detections(source: Source) -> Iterator[str]:
    if source.has_detections:
        rows = source.timeline.database.execute("SELECT name, count(*) FROM boxes GROUP BY 1 ORDER BY 2 DESC")
        counts = [f"{count} {name}" for name, count in rows]
        yield ", ".join(counts[:6] or ["none"]) + f", and {len(counts) - 6} more classes" * (len(counts) > 6)


def _survived(recording: Recording, screen: RangeScreen) -> Iterator[str]:
    problems = recording.problems + screen.counts
    if (placement := recording.placement) and recording.source.span_ns and not recording.fixed_camera:
        stamps_ns = map(recording.source.stamp_ns, range(recording.frame_count or 0))
        problems[UNPOSED] = sum(placement.camera_at(stamp_ns) is None for stamp_ns in stamps_ns)
    yield from _columns(((str(count), problem) for problem, count in (+problems).most_common()), "><")
