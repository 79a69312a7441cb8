"""Tracks in hindsight: smoothed over a window of frames, so that later sightings improve earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from atia_core.arrays import Floats, Ints, Mask
from atia_core.boxes import paired_iou
from atia_fusion.tracking import Step

LINGERING_S = 1.35  # See `Path.doubts`.
ROAD_SPAN_S = (-1.0, 3.0)  # What a vehicle sees now, it drives over in the next few seconds.

# A track of so many sightings merges with another if their boxes overlap this much where it starts or ends.
STEADY_SIGHTINGS = 10
MERGING_IOU = 0.25
SAME_DOUBT_S = 0.5


@dataclass(frozen=True)
class Window:
    """One camera's recent frames."""

    t_s: Floats
    world_from_camera: Floats
    looked: Mask
    """Which are key frames, or all."""

    @cached_property
    def speeds_mps(self) -> Floats:
        """The camera's, at each frame."""
        return np.linalg.norm(self.camera_at(self.t_s + 0.5) - self.camera_at(self.t_s - 0.5), axis=1)

    def camera_at(self, t_s: Floats) -> Floats:
        return interpolate(t_s, self.t_s, self.world_from_camera[:, :3, 3])

    def gradient_at(self, t_s: float) -> Floats:
        """The slope of the road ahead of a vehicle, from the camera's own climb. It is 0 while it stands."""
        start, end = self.camera_at(t_s + np.array(ROAD_SPAN_S))
        travel_m = end - start
        return travel_m[2] * travel_m[:2] / (travel_m[:2] @ travel_m[:2] + 1)


@dataclass(frozen=True)
class Path:
    """One track, with a row for every frame from its first sighting in the window to its last."""

    window: Window
    first: int
    """The window's frame of the first row."""
    rows: Floats
    """Rows of `tracking.TRACK`, with smoothed states."""

    @property
    def id(self) -> int:
        return int(self.rows["id"][0])

    @property
    def family(self) -> int:
        return int(self.rows["family"][0])

    @cached_property
    def t_s(self) -> Floats:
        return self.window.t_s[self.first : self.first + len(self.rows)]

    @cached_property
    def sightings(self) -> Floats:
        return self.rows.compress(self.rows["seen"])

    @cached_property
    def whole(self) -> Ints:
        """The rows whose box shows the object's full height, and so gives its distance."""
        return np.flatnonzero(self.rows["seen"] & ~self.rows["cut"].any(axis=1))

    def state_at(self, t_s: Floats) -> Floats:
        """Nominal states at any times. Beyond the path's ends the object keeps its velocity."""
        states = interpolate(t_s, self.t_s, self.rows["state"])
        states[:, :2] += (
            states[:, 4:] * (t_s - np.minimum(np.maximum(t_s, self.t_s[0]), self.t_s[-1]))[:, None]
        )
        return states

    def doubts(self) -> Ints:
        """The rows at which the track may have passed to another object."""
        doubtful = self.rows["doubtful"].copy()
        if len(self.whole):  # A track that lingers at the image's edge picks up whoever comes next.
            first, last = self.whole[[0, -1]]
            doubtful[first] |= self.t_s[first] - self.t_s[0] > LINGERING_S
            doubtful[last] |= self.t_s[-1] - self.t_s[last] > LINGERING_S
        seen_before = np.cumsum(self.rows["seen"]) - self.rows["seen"]
        return np.flatnonzero(
            doubtful & (seen_before > 0) & (seen_before < np.count_nonzero(self.rows["seen"]))
        )

    def split(self, row: int) -> tuple["Path", "Path"]:
        return Path(self.window, self.first, self.rows[:row]), Path(
            self.window, self.first + row, self.rows[row:]
        )


def smooth(steps: Sequence[Step]) -> list[Path]:
    """Run Rauch, Tung and Striebel's backward pass, and gather each track's rows."""
    window = Window(
        *map(np.array, zip(*((it.t_s, it.world_from_camera, it.looked) for it in steps), strict=True))
    )
    states = [step.tracks["state"].copy() for step in steps]
    for later in range(len(steps) - 1, 0, -1):
        step = steps[later]
        change = states[later][: len(step.origins)] - step.predicted
        states[later - 1][step.origins] += (step.smoother_gain @ change[..., None])[..., 0]

    # Joining bytes is many times faster than concatenating structured arrays.
    table = np.frombuffer(bytearray().join(step.tracks.data for step in steps), steps[0].tracks.dtype)
    table["state"] = np.concatenate(states)
    frames = np.repeat(np.arange(len(steps)), [len(step.tracks) for step in steps])
    order = np.argsort(table["id"], kind="stable")
    paths = []
    for rows in np.split(order, np.flatnonzero(np.diff(table["id"][order])) + 1):
        seen = np.flatnonzero(table["seen"][rows])
        if len(seen):
            rows = rows[seen[0] : seen[-1] + 1]
            paths.append(Path(window, int(frames[rows[0]]), table.take(rows)))
    _doubt_merges(paths)
    return paths


def _doubt_merges(paths: list[Path]) -> None:
    """Where a track ends on another, or starts from it, the other may have gone on with the wrong object."""
    steady = [path for path in paths if len(path.sightings) >= STEADY_SIGHTINGS]
    frames = np.array([(path.first, path.first + len(path.rows) - 1) for path in steady], dtype=int).ravel()
    ends = np.array([path.rows["xyxy"][[0, -1]] for path in steady]).reshape(-1, 4)
    families = np.repeat([path.family for path in steady], 2)
    for path in steady:
        rows = frames - path.first
        during = (rows > 0) & (rows < len(path.rows) - 1) & (families == path.family)
        rows = rows[during]
        touching = paired_iou(path.rows["xyxy"][rows], ends[during]) > MERGING_IOU
        for row in rows[touching]:
            if not path.rows["doubtful"][np.abs(path.t_s - path.t_s[row]) < SAME_DOUBT_S].any():
                path.rows["doubtful"][row] = True


def interpolate(t_s: Floats, known_s: Floats, values: Floats) -> Floats:
    """Rows of `values` at `t_s`, held at the ends."""
    position = np.interp(t_s, known_s, np.arange(len(known_s)))
    before = position.astype(int)
    earlier, later = values[before], values[np.minimum(before + 1, len(known_s) - 1)]
    return earlier + (position - before)[:, None] * (later - earlier)
