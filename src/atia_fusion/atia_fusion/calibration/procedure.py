"""From a recording of a walk to what it says of the rig."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from atia_core.errors import InputError
from atia_core.recordings.recording import Recording
from atia_core.records import Frame
from atia_core.registry import Registry
from atia_core.rig import Rig
from atia_fusion.calibration.adjustment import CameraDoubt
from atia_fusion.calibration.findings import Findings, conclude
from atia_fusion.calibration.footage import Tracks, propose
from atia_fusion.calibration.matching import Matching
from atia_fusion.calibration.pole import Pole, Stance
from atia_fusion.calibration.scene import is_pole, listen, mountings
from atia_fusion.proposers.base import Proposer
from atia_fusion.survey import Unknown

MOST_ANCHORS = 32  # One fit holds them all, and its time grows with their cube.
KEPT_HEIGHT_STD = 0.01  # Of the scale. Fusion goes by the height, so the anchors must fit its picture.


def calibrate(
    recording: Recording,
    proposer: Proposer,
    registry: Registry,
    rig: Rig,
    on_frame: Callable[[Frame], object] = lambda frame: None,
) -> Findings:
    """The recording is opened as `uncalibrated`, and without the rig's clock."""
    assert recording.placement
    if (count := len({name for name, _ in recording.placement.anchors})) > MOST_ANCHORS:
        raise InputError(
            f"{recording.source.origins.ranges}: has {count} anchors, and at most {MOST_ANCHORS} can be "
            "calibrated at once; check that `anchor` and `device` are not swapped"
        )
    frames, pole, stance = _watch(recording, proposer, registry, on_frame)
    hearing = listen(recording, frames)
    offsets_m = {
        recording.source.conceal(name): offset_m
        for name, offset_m in rig.offsets_m.items()
        if rig.anchors[name].offset_std_m is None  # An earlier calibration's is found afresh.
    }
    carriers = {device: registry.carrier(device) for device in hearing.devices}

    def matching_at(stance: Stance | None) -> Matching:
        posed = [stance.applied(frame) for frame in frames] if stance else frames
        anchors = mountings(recording, posed, hearing.anchors, rig)
        return Matching(Tracks.of(posed, registry), hearing, anchors, offsets_m, carriers, bool(pole))

    matching = matching_at(stance)
    start = matching.search()
    rivals, adjustment = matching.refine(start, _doubt(matching.tracks, stance))
    if pole and stance and stance.height_std:
        stance = pole.ranged(stance, adjustment.ground(rivals.blurred, level=not stance.tilt_std_rad))
        if not stance.height_std:  # The recording's height is borne out, so the rest is fitted to it.
            matching, start = matching_at(stance), replace(start, fit=rivals.best, pairs=[])
            rivals, adjustment = matching.refine(start, _doubt(matching.tracks, stance))
    findings = conclude(matching, start, rivals, adjustment, stance)
    if not any(anchor.determined for anchor in findings.anchors):
        raise InputError("\n".join(["the walk determines no anchor.", *findings.advice()]))
    return findings


def _doubt(tracks: Tracks, stance: Stance | None) -> CameraDoubt:
    survey = tracks.survey
    slopes = survey.find([Unknown("slope", (tracks.site.camera, axis)) for axis in "xy"])
    covariance = survey.covariance.copy()
    covariance[slopes, slopes] += ((stance and stance.tilt_std_rad) or 0) ** 2
    scale_std = (stance.height_std or KEPT_HEIGHT_STD) if stance else 0.0
    return CameraDoubt(scale_std, covariance, survey.mean[slopes], slopes)


def _watch(
    recording: Recording, proposer: Proposer, registry: Registry, on_frame: Callable[[Frame], object]
) -> tuple[list[Frame], Pole | None, Stance | None]:
    stance: Stance | None = None

    def frames() -> Iterator[Frame]:
        for frame in recording.frames():
            on_frame(frame)
            yield stance.applied(frame) if stance else frame

    assert recording.placement
    unposed = proposer.without_pose() if is_pole(recording) else proposer
    if not (seen := propose(frames, unposed)):
        raise InputError(f"{recording.path}: no frame of it is usable. `atia inspect` says why.")
    if not is_pole(recording):
        return seen, None, None
    pole = Pole(seen[0], placed=not recording.placement.camera_unplaced)
    stance = pole.stance(seen, registry)
    return seen if unposed is proposer else propose(frames, proposer), pole, stance
