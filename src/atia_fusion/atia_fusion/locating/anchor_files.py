"""A site, from a table of anchors, a rig file, or both."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from atia_core.errors import InputError
from atia_core.layout import CARRIED_M, lay_out
from atia_core.limits import MOST_ANCHORS
from atia_core.rig import AnchorMount, Rig
from atia_core.tables import Row, read_table
from atia_core.yaml_files import validated
from atia_fusion.locating.site import Site
from atia_fusion.survey import CALIBRATED_OFFSET_M

ANCHOR_HEIGHTS_M = (-1.0, 30.0)  # Of the lowest anchor, if the ground is at z = 0.
_LEVEL = "level"  # The frame of a table that has no heights.


def read_anchors(path: Path, scene: str | None, log_name: str, conceal: Callable[[str], str]) -> Rig:
    """Where the table has several scenes, the one that is asked for or that the log is named after."""
    scenes: dict[str, list[Row]] = {}
    for row in read_table(path, ("anchor", "x", "y"), quote_cells=False):
        scenes.setdefault((row.optional_text("scene") or "").casefold(), []).append(row)
    if not scenes:
        raise InputError(f"{path}: has no rows; it needs one for each anchor")
    wanted = (scene or log_name).casefold()
    if wanted not in scenes and (scene or len(scenes) > 1):
        names = conceal(", ".join(filter(None, scenes)))
        fix = f"choose one of {names} with --scene" if names else "leave --scene out"
        raise InputError(f"{path}: has no scene `{conceal(wanted)}`; {fix}")
    rows = scenes.get(wanted) or next(iter(scenes.values()))

    has_heights = any(row.optional_number("z") for row in rows)
    mounts: dict[str, AnchorMount] = {}
    for row in rows:
        frame = row.optional_text("frame") or "world"
        frame = frame.lower() if frame.lower() in ("world", "camera") else frame
        fields = {
            "parent": frame if has_heights or frame == "camera" else _LEVEL,
            "xyz": (row.number("x"), row.number("y"), row.number("z") if has_heights else 0),
            "offset_m": row.optional_number("offset_m"),
        }
        name, mount = conceal(row.text("anchor")), validated(fields, AnchorMount, f"{path}, line {row.line}")
        if mounts.setdefault(name, mount) != mount:
            raise row.error(f"anchor {name} already has another position; keep one")
    return Rig(anchors=mounts)


def overridden(table: Rig, rig: Rig, conceal: Callable[[str], str]) -> Rig:
    """The rig, with what it leaves out taken from the table."""
    mounts = {conceal(name): mount for name, mount in rig.anchors.items()}
    if len(mounts) < len(rig.anchors):
        raise InputError("the rig lists an anchor twice, in different spellings; keep one")
    for name, mount in table.anchors.items():
        mounts[name] = mount.model_copy(update=mounts.get(name, AnchorMount()).model_dump(exclude_none=True))
    return Rig(cameras=rig.cameras, anchors=mounts)


def site_of(rig: Rig, names: Sequence[str], device_z: float | None) -> Site:
    """The anchors of those names, which the rig must place."""
    if lost := [name for name in names if not rig.anchors.get(name, AnchorMount()).xyz]:
        raise InputError(
            f"no position for anchor {', '.join(lost[:8])}, which ranges come from; "
            "add it to the anchors' table or the rig file"
        )
    if len(names) > MOST_ANCHORS:
        raise InputError(f"{len(names)} anchors are more than {MOST_ANCHORS}; split the site into parts")
    mounts = {name: rig.anchors[name] for name in names}
    level = np.array([mount.parent == _LEVEL for mount in mounts.values()])
    for name in np.array(names)[level]:
        mounts[name] = mounts[name].model_copy(update={"parent": "world"})
    layout = lay_out(Rig(cameras=rig.cameras, anchors=mounts))
    xyz = np.array(list(layout.anchors.values()), dtype=float)
    if device_z is None:
        if layout.ground_z is None and not ANCHOR_HEIGHTS_M[0] < xyz[:, 2].min() < ANCHOR_HEIGHTS_M[1]:
            raise InputError(
                f"the lowest anchor is at z = {xyz[:, 2].min():g}, so the ground cannot be at 0; "
                "give the z at which devices are carried with --device-z, and all positions in metres"
            )
        device_z = (layout.ground_z or 0) + CARRIED_M
    xyz[level, 2] = device_z
    offset_m = np.array([mount.offset_m for mount in mounts.values()], dtype=float)
    offset_std_m = np.array([mount.offset_std_m for mount in mounts.values()], dtype=float)
    offset_std_m[np.isnan(offset_std_m)] = CALIBRATED_OFFSET_M
    return Site(list(names), xyz, device_z, offset_m, offset_std_m, frame=layout.frame)
