"""The policy, applied to one round of one camera's frames."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from atia_core.arrays import Floats, Mask
from atia_core.privacy.policy import Policy, Rule
from atia_core.privacy.veil import Veil, grown, touched
from atia_core.records import Frame, Label
from atia_core.zones import Zone
from atia_fusion.lookout import Glimpse
from atia_fusion.pieces import Piece
from atia_fusion.privacy.figures import Figure, beside, figures_of, mask_boxes, share_within
from atia_fusion.privacy.heads import head_boxes
from atia_fusion.privacy.shadows import Ground, shadow_of_zone
from atia_fusion.privacy.suspicion import Suspicion, Whereabouts, placed_among
from atia_fusion.sightings import Vocabulary

TALL_M = 2.2  # What a closed zone hides, at the least.
JUMP_M = 0.2  # A smaller correction of the map is lost in the margins.
CONSENTED = 0.9  # The chance of its name from which a box is shown in opt-in mode.

SILENT = "the radios hear no device, so they may have failed"
UNTRUSTED = "the radios' clock or unit is wrong, or they are over a limit"
STALE = "the transform from the map, in which zones are drawn, is missing or stale"
NO_GROUND = "the camera's height is not known"


@dataclass(frozen=True)
class Verdict:
    veil: Veil
    personal: Veil
    """Without the closed zones."""
    hidden: Collection[int] = ()
    """The tracks that may be of someone who is not to be recorded."""
    withheld: Collection[str] = ()
    """Devices of which nothing may be said."""
    shut_in: Collection[int] = ()
    """The tracks in closed zones."""
    closed: dict[str, Zone] = field(default_factory=dict)


class Screen:
    def __init__(
        self,
        policy: Policy,
        suspicion: Suspicion,
        pieces: Sequence[Piece],
        vocabulary: Vocabulary,
        latest: Frame,
    ) -> None:
        """`latest` is the camera's newest frame, by which the map may have been corrected."""
        self._policy, self._suspicion, self._pieces, self._vocabulary = policy, suspicion, pieces, vocabulary
        self._latest = latest
        self._zone_shadows: dict[object, Mask] = {}

    def judge(
        self, glimpse: Glimpse, drafts: Floats, labels: Sequence[Label], heard: Collection[str]
    ) -> Verdict:
        policy, frame, t_s = self._policy, glimpse.frame, glimpse.step.t_s
        closed = [rule for rule in policy.closed if rule.zone and rule.is_due(frame)]
        if cause := self._blindness(glimpse, closed):
            return _hide_all(frame, heard, cause)
        figures = figures_of(drafts, self._pieces)
        ground = Ground.under(frame, [it.xyz[2] for it in figures], fixed=glimpse.site.fixed)
        mapped = self._as_mapped(frame) if policy.varies else [frame]
        found = {it: self._suspicion.find(it, t_s, figures) for it in heard if policy.opt_outs_of(it)}
        out = {device: it for device, it in found.items() if self._is_out(device, it, t_s, mapped)}
        hidden, tiles = self._hide_people(glimpse, figures, labels, out)
        for device in (device for device, it in out.items() if it.is_lost):
            if not ground:
                return _hide_all(frame, heard, NO_GROUND)
            tiles |= self._suspicion.shadow(device, t_s, frame, ground)
        personal = Veil(
            frame.lens, tiles, head_boxes(glimpse, figures, self._vocabulary) if policy.blur_heads else None
        )
        withheld = {*out, *(it for it in heard if not policy.admits(it))}
        if not closed:
            return Verdict(personal, personal, hidden, withheld)

        zones = {
            rule.zone_name or f"closed {at + 1}": rule.zone for at, rule in enumerate(closed) if rule.zone
        }
        placings = list(product(zones.values(), mapped))
        within = [it for it in figures if any(it.is_near(*placing) for placing in placings)]
        withheld.update(device for it in within for device in it.suspected)
        for device in {*heard} - withheld - placed_among(figures):
            if any(self._suspicion.may_be_in(zone, device, t_s, each) for zone, each in placings):
                withheld.add(device)
        tiles = tiles | touched(mask_boxes(within), frame.lens)
        for zone, each in placings:
            tiles |= self._zone_shadow(zone, each, ground)
        return Verdict(
            replace(personal, tiles=tiles), personal, hidden, withheld, {it.track for it in within}, zones
        )

    def _is_out(self, device: str, found: Whereabouts, t_s: float, mapped: Sequence[Frame]) -> bool:
        return any(
            not rule.zone
            or frame.map_from_world is None
            or any(it.is_near(rule.zone, frame) for it in found.suspects)
            or (found.is_lost and self._suspicion.may_be_in(rule.zone, device, t_s, frame))
            for rule in self._policy.opt_outs_of(device)
            for frame in mapped
            if rule.is_due(frame)
        )

    def _hide_people(
        self,
        glimpse: Glimpse,
        figures: Sequence[Figure],
        labels: Sequence[Label],
        out: Mapping[str, Whereabouts],
    ) -> tuple[set[int], Mask]:
        """The tracks, and their tiles."""
        policy, frame, strays = self._policy, glimpse.frame, glimpse.step.strays_xyxy.tolist()
        hidden = {suspect.track for it in out.values() for suspect in it.suspects}
        hidden.update(it.track for it in labels if not out.keys().isdisjoint(it.devices))
        if policy.only is None:
            strays = beside(strays, [it for it in figures if it.track in hidden])
        else:
            shown = [
                it for it in labels if it.device_confidence >= CONSENTED and policy.admits(it.devices[0])
            ]
            hidden |= ({it.track for it in figures} | {it.track for it in labels}) - {
                it.track for it in shown
            }
            strays = [box for box in strays if not any(share_within(box, it.xyxy) > 0.5 for it in shown)]
        placed = [it.xyxy for it in labels if it.track < 0 and it.track in hidden]
        tiles = touched(
            [*mask_boxes(it for it in figures if it.track in hidden), *map(grown, placed + strays)],
            frame.lens,
        )
        if not policy.keep_scenery:
            tiles |= ~touched((it.xyxy for it in labels if it.track not in hidden), frame.lens)
        return hidden, tiles

    def _blindness(self, glimpse: Glimpse, closed: Sequence[Rule]) -> str | None:
        """Why there is no telling what to hide, if that is so."""
        policy, frame = self._policy, glimpse.frame
        if closed and frame.map_from_world is None:
            return STALE
        if not any(rule.is_due(frame) for rule in policy.opt_out):
            return None
        if not glimpse.radios_sound:
            return UNTRUSTED
        return None if policy.trust_silence or self._suspicion.hears(glimpse.step.t_s) else SILENT

    def _as_mapped(self, frame: Frame) -> list[Frame]:
        """After a jump of the map, either it was wrong before or it is now. So both count."""
        then, now = frame.map_from_world, self._latest.map_from_world
        if then is None or now is None or now is then:
            return [frame]
        ahead = frame.world_from_camera @ (0, 0, 20, 1)
        jumped = np.abs((now - then) @ np.column_stack([ahead, frame.world_from_camera[:, 3]])).max() > JUMP_M
        return [frame, replace(frame, map_from_world=now)] if jumped else [frame]

    def _zone_shadow(self, zone: Zone, frame: Frame, ground: Ground | None) -> Mask:
        assert frame.map_from_world is not None
        key = zone, frame.world_from_camera.tobytes(), frame.map_from_world.tobytes()
        if key not in self._zone_shadows:
            tall_m = max(TALL_M, self._vocabulary.sizes_m[:, 2].max())
            self._zone_shadows[key] = shadow_of_zone(
                frame, ground, zone.corners(frame.map_from_world), tall_m
            )
        return self._zone_shadows[key]


def _hide_all(frame: Frame, heard: Collection[str], cause: str) -> Verdict:
    veil = Veil.whole(frame.lens, cause)
    return Verdict(veil, veil, withheld=heard)
