"""From a log and a rig to tracks, or to the reason why there are none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress, pairwise, starmap

import numpy as np

from atia_core.errors import InputError
from atia_core.rig import Rig
from atia_fusion.locating.anchor_files import site_of
from atia_fusion.locating.locator import Located, locate
from atia_fusion.locating.log import Log
from atia_fusion.locating.sanity import MISFIT_CAUSES
from atia_fusion.locating.site import Site
from atia_fusion.locating.stretches import TOGETHER_S, Stretch, find_stretches

CLEARLY_ASIDE_M = 0.5


@dataclass(frozen=True)
class Tracks:
    site: Site
    stretches: list[Stretch]
    located: Located
    misfits: set[str]
    """The devices that were left out because no track fits their ranges."""

    def spans(self) -> Iterator[tuple[Stretch, slice]]:
        """Each stretch, with its knots."""
        return zip(self.stretches, starmap(slice, pairwise(self.located.knots.bounds)), strict=True)


def track(
    log: Log, rig: Rig, device_z: float | None = None, side_xy: tuple[float, float] | None = None
) -> Tracks:
    site = site_of(rig, log.anchors, device_z)
    if site.is_one_place:
        raise InputError(
            "all ranges come from one place, which gives a distance and no direction; "
            "add anchors elsewhere, or let a camera give the direction with `atia label`"
        )
    if side_xy:
        site = replace(site, side_xy=np.array(side_xy))
        if abs(site.aside_m(np.array(side_xy))) < CLEARLY_ASIDE_M:
            raise InputError("--side lies on the line through the anchors; give a point well to one side")
    elif site.is_one_line:
        raise InputError(
            "the anchors stand in one line, so every place has a mirror image with the same ranges; "
            "add an anchor off the line or, if devices keep to one side, give a point on it with --side X Y"
        )
    stretches = find_stretches(log)
    if not stretches:
        raise InputError(
            f"no device has ranges from two anchors within {TOGETHER_S:g} s; check that `t` is in seconds, "
            "and that all anchors use one clock and one name for each device"
        )
    misfits: set[str] = set()
    while stretches:  # A misfit has misled the others about the offsets, so they are located again.
        located = locate([stretch.readings for stretch in stretches], site)
        if located.fits.all():
            return Tracks(site, stretches, located, misfits)
        fits = located.fits[located.knots.device[located.knots.bounds[:-1]]]
        misfits |= {stretch.device for stretch in compress(stretches, ~fits)}
        stretches = list(compress(stretches, fits))
    raise InputError(f"no track fits these ranges and anchors; {MISFIT_CAUSES}")
