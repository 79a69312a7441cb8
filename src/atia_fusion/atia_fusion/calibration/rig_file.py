"""Findings as a rig file. What they do not touch stays as the user's own rig file has it."""

from typing import Any

import numpy as np
import yaml

from atia_core.arrays import Floats
from atia_core.recordings.checks import TOLERABLE_SKEW_S
from atia_core.recordings.folder import Folder
from atia_core.recordings.recording import Recording
from atia_core.rig import Rig
from atia_fusion.calibration.findings import AnchorFinding, Findings
from atia_fusion.calibration.ground import rpy_rad
from atia_fusion.calibration.pole import Stance

HEADER = """\
# Written by `atia calibrate`. Metres, degrees and seconds. A key with `std` in it is a standard deviation.
"""
_ANCHOR_KEYS = ("parent", "xyz", "xyz_std_m", "offset_m", "offset_std_m")


def rig_text(findings: Findings, recording: Recording, rig: Rig) -> str:
    content = _Revision(findings, recording, rig).content()
    Rig.model_validate(content)
    advice = "".join(f"# {' '.join(line.split())}\n" for line in findings.advice())
    return f"{HEADER}{advice}\n" + yaml.safe_dump(
        content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
    )


def only_for_this_recording(findings: Findings, recording: Recording) -> bool:
    """No radio is so late. A folder has no clock, so this is how its log was lined up with its video."""
    return isinstance(recording.source, Folder) and abs(findings.clock_s) > TOLERABLE_SKEW_S


class _Revision:
    def __init__(self, findings: Findings, recording: Recording, rig: Rig) -> None:
        placement = recording.placement
        assert placement
        self._findings, self._recording, self._rig = findings, recording, rig
        own = (name for name, mount in rig.cameras.items() if mount is placement.mount)
        self._camera = next(own, recording.source.conceal(recording.camera))
        self._had_height = placement.height_at(findings.first.stamp_ns) is not None
        is_folder = isinstance(recording.source, Folder)
        in_own_world = is_folder or placement.camera_unplaced or placement.mount.parent == "world"
        self._world = "world" if in_own_world else placement.world_frame
        # A folder has no TF when it runs live, and a rig's `world` means `map` unless its camera is in it.
        self._restates = self._world == "world" and findings.stance is not None

    def content(self) -> dict[str, Any]:
        findings, conceal = self._findings, self._recording.source.conceal
        content = self._rig.model_dump(mode="json", exclude_none=True, exclude={"clock"})
        cameras, anchors = content["cameras"], content["anchors"]
        if findings.stance:
            cameras[self._camera] = self._camera_entry(findings.stance, cameras.get(self._camera, {}))
        spellings = {conceal(name): name for name in anchors}
        for anchor in sorted(findings.anchors, key=lambda anchor: anchor.name):
            name = spellings.get(anchor.name, anchor.name)
            anchors[name] = self._anchor_entry(anchor, anchors.get(name, {}))
            if anchors[name].get("parent") == self._camera:
                cameras.setdefault(self._camera, {})
        content["anchors"] = {name: entry for name, entry in anchors.items() if entry}
        if findings.clock_determined:
            content["clock"] = {
                "offset_s": _rounded(findings.clock_s, 3),
                "offset_std_s": _rounded(findings.clock_std_s, 3),
            }
            if only_for_this_recording(findings, self._recording):
                content["clock"]["recording"] = self._recording.identity
        return {section: entries for section, entries in content.items() if entries}

    def _camera_entry(self, stance: Stance, before: dict[str, Any]) -> dict[str, Any]:
        pose, entry = stance.world_from_camera, dict(before)
        raised = stance.height_std and self._had_height
        if stance.tilt_std_rad or raised or (self._restates and "xyz" not in before):
            entry.pop("optical_xyzw", None)
            entry |= {
                "parent": self._world,
                "xyz": _rounded(pose[:3, 3], 3),
                "rpy_deg": _rounded(np.degrees(rpy_rad(pose)), 3),
            }
        if stance.tilt_std_rad:
            entry["tilt_std_deg"] = _rounded(np.degrees(stance.tilt_std_rad))
        entry["height_m"] = _rounded(stance.height_m, 3)
        if stance.height_std:
            entry["height_std_m"] = _rounded(stance.height_std * stance.height_m)
        return entry

    def _anchor_entry(self, anchor: AnchorFinding, before: dict[str, Any]) -> dict[str, Any]:
        kept = anchor.place == "kept"
        if not anchor.determined and anchor.place != "moved":
            return before
        entry = {key: value for key, value in before.items() if kept or key not in _ANCHOR_KEYS}
        if not anchor.determined:
            return entry
        if not kept or (self._restates and "xyz" not in before):
            parent, xyz, covariance_m2 = self._world, anchor.xyz, anchor.covariance_m2
            if anchor.riding:
                pose = self._findings.first.world_from_camera
                parent, xyz = self._camera, (xyz - pose[:3, 3]) @ pose[:3, :3]
                covariance_m2 = pose[:3, :3].T @ covariance_m2 @ pose[:3, :3]
            entry |= {"parent": parent, "xyz": _rounded(xyz, 3 if kept else 2)}
            if not kept:
                entry["xyz_std_m"] = _rounded(np.sqrt(covariance_m2.diagonal()))
        return entry | {"offset_m": _rounded(anchor.offset_m), "offset_std_m": _rounded(anchor.offset_std_m)}


def _rounded(values: Floats | float, digits: int = 2) -> Any:
    """Adding zero drops the sign of a negative zero."""
    return (np.round(values, digits) + 0.0).tolist()
