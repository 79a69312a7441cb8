"""What a calibration has found, what it could not find, and which way to walk for that."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from atia_core.arrays import Floats, Ints
from atia_core.records import Frame
from atia_core.tables import printable
from atia_fusion.calibration.adjustment import CLOCK, Adjustment
from atia_fusion.calibration.advice import probes_m, way_to
from atia_fusion.calibration.legs import Trail, turns
from atia_fusion.calibration.matching import Matching, Start
from atia_fusion.calibration.pole import Stance
from atia_fusion.calibration.rivals import Rivals

LEAST_CELLS = 40  # With fewer, a handful of chance matches can agree on a wrong rig.
# How wrong an anchor's predicted ranges may be before they mislead fusion: all alike, as by the walker's
# own tag, and on top of that from place to place over the ground in view.
MOST_LEVEL_STD_M = 1.5
MOST_WARP_M = 1.0
SURE_PLACE_M = 2.0
MOST_PLACE_STD_M = 6.0
ASSUMED_OFFSET_M = 0.75  # The walk has hardly narrowed what was expected of the offset.
MOST_CLOCK_STD_S = 0.3


@dataclass(frozen=True)
class AnchorFinding:
    name: str
    place: Literal["kept", "found", "moved"]
    riding: bool
    determined: bool
    said_xyz: Floats
    xyz: Floats
    """In the world, at the first frame."""
    covariance_m2: Floats
    offset_m: float
    offset_std_m: float
    advice: str | None

    @property
    def place_std_m(self) -> float:
        return _worst_m(self.covariance_m2)


@dataclass(frozen=True)
class Trace:
    """The ranges that the findings rest on, as parallel arrays."""

    anchor: Ints
    device: Ints
    xyz: Floats
    """In the world. On a vehicle, as if that had stayed where it was at the first frame."""
    distance_m: Floats
    range_m: Floats


@dataclass(frozen=True)
class Findings:
    first: Frame
    stance: Stance | None
    """Of a fixed camera."""
    anchors: list[AnchorFinding]
    clock_s: float
    clock_std_s: float
    log_odds_by_clock: dict[float, float]
    length_s: float
    trace: Trace

    @property
    def clock_determined(self) -> bool:
        return self.clock_std_s <= MOST_CLOCK_STD_S

    @property
    def complete(self) -> bool:
        return self.clock_determined and all(anchor.determined for anchor in self.anchors)

    def advice(self) -> Iterator[str]:
        yield from sorted(printable(anchor.advice) for anchor in self.anchors if anchor.advice)
        if not self.clock_determined:
            yield "The clock offset is not determined. Walk briskly towards the anchors, and turn back often."


def conclude(
    matching: Matching, start: Start, rivals: Rivals, adjustment: Adjustment, stance: Stance | None
) -> Findings:
    frames, r = matching.tracks.frames, adjustment.readings
    fit, first = rivals.blurred, frames[0]
    poses, camera_xyz = np.array([it.world_from_camera for it in frames]), first.world_from_camera[:3, 3]
    _, turn = Trail(matching.mountings[0].trail.t_s, poses[:, :3, 3], turns(poses, riding=True)).at(r.t_s)
    walk_m = (r.sight_m[:, None] @ turn)[:, 0]
    probes = probes_m(walk_m, first)
    # The fit holds the camera still as its height changes, and the rig holds the ground still.
    lift_m = stance.world_from_camera[:3, 3] - camera_xyz if stance else np.zeros(3)

    anchors = []
    for number, (mounting, moved) in enumerate(zip(matching.mountings, start.moved, strict=True)):
        free = moved or not mounting.measured
        said_xyz, covariance = mounting.trail.xyz[0], fit.anchor_covariance(number)
        std_m = rivals.range_std_m(number, camera_xyz + probes - said_xyz)
        heard = int(np.count_nonzero(r.anchor == number)) >= LEAST_CELLS
        predicts = bool(
            std_m.min() <= MOST_LEVEL_STD_M and np.mean(std_m**2) - std_m.min() ** 2 <= MOST_WARP_M**2
        )
        finding = AnchorFinding(
            name=mounting.name,
            place="moved" if moved else "found" if free else "kept",
            riding=mounting.riding,
            determined=heard and predicts and _worst_m(covariance) <= MOST_PLACE_STD_M,
            said_xyz=said_xyz,
            xyz=said_xyz + (fit.anchors[number, :3] + lift_m) * free,
            covariance_m2=covariance[:3, :3],
            offset_m=fit.anchors[number, 3],
            offset_std_m=np.sqrt(covariance[3, 3]),
            advice=None,
        )
        # A range tells most where it can be predicted least.
        way = way_to(probes[std_m.argmax()] - probes[0], first)
        nearer = way_to(finding.xyz - camera_xyz - probes[0], first)
        usual = free and not fit.far[number] and mounting.name not in matching.offsets_m
        assumed = usual and matching.on_pole and finding.offset_std_m > ASSUMED_OFFSET_M
        anchors.append(replace(finding, advice=_advice(finding, heard, predicts, assumed, way, nearer)))

    trace = Trace(r.anchor, r.device, camera_xyz + walk_m, adjustment.distances_m(fit), r.range_m)
    clock = fit.values[CLOCK], np.sqrt(fit.covariance[CLOCK, CLOCK])
    first = stance.applied(first) if stance else first
    return Findings(first, stance, anchors, *clock, start.log_odds_by_clock, frames[-1].t_s, trace)


def _worst_m(covariance_m2: Floats) -> float:
    """The standard deviation on the ground, in the worst direction."""
    return float(np.sqrt(np.linalg.eigvalsh(covariance_m2[:2, :2])[-1]))


def _advice(
    anchor: AnchorFinding, heard: bool, predicts: bool, assumed: bool, way: str, nearer: str
) -> str | None:
    if not heard:
        return (
            f"Anchor {anchor.name} has too few ranges of anybody in view. Walk for longer, within its reach."
        )
    if not anchor.determined and predicts:
        return (
            f"The place of anchor {anchor.name} cannot be told from its offset. Walk {nearer}, past it if "
            "you can. Or hold the tag against it, and give what it reads as its `offset_m`, with --rig."
        )
    if not anchor.determined:
        what = "offset" if anchor.place == "kept" else "place"
        return f"The {what} of anchor {anchor.name} is not determined. Also walk {way}."
    if anchor.place_std_m > SURE_PLACE_M:
        return (
            f"Anchor {anchor.name} will do for labelling, but may be {anchor.place_std_m:.0f} m nearer or "
            f"farther, with an offset that makes up for it. To tell, walk {nearer}, past it if you can."
        )
    if assumed:
        return (
            f"The place of anchor {anchor.name} rests on its offset being small. If it is really much nearer "
            f"to the walk than it was found to be, walk {nearer}, past it if you can."
        )
    return None
