"""The policies that hold for the waiting frames, and the last look at all that leaves the engine."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import and_

from atia_core.privacy.leftovers import detections_left_by
from atia_core.privacy.policy import Policy
from atia_core.records import FinalFrame, Frame, Label
from atia_core.registry import Carrier
from atia_fusion.pieces import Piece
from atia_fusion.privacy.reach import Reach
from atia_fusion.privacy.screen import Screen, Verdict
from atia_fusion.privacy.suspicion import Memory, Suspicion
from atia_fusion.sightings import Vocabulary

UNDER_WAY_S = 5.0  # Frames that were taken under one policy may reach the engine for so long after the next.
JUDGED_NS = 10**9  # A verdict on a frame says nothing of where a device was before that.


class Guard:
    def __init__(self, policy: Policy, vocabulary: Vocabulary, carriers: Mapping[str, Carrier]) -> None:
        self._vocabulary, self._carriers = vocabulary, carriers
        self._policies = [(math.inf, policy)]
        self._memories: dict[str, Memory] = defaultdict(Memory)

    def change(self, policy: Policy, now_s: float) -> None:
        self._policies[-1:] = [(now_s + UNDER_WAY_S, self._policies[-1][1]), (math.inf, policy)]

    def forget(self, before_s: float) -> None:
        self._policies = [it for it in self._policies[:-1] if it[0] >= before_s] + self._policies[-1:]

    def policy_since(self, t_s: float) -> Policy:
        """A frame is held to the policy of its own time, and to each one since."""
        return reduce(and_, (policy for until_s, policy in self._policies if until_s >= t_s))

    def screen(self, policy: Policy, latest: Frame, pieces: Sequence[Piece], reach: Reach | None) -> Screen:
        suspicion = Suspicion(pieces, reach, self._carriers, self._vocabulary, self._memories[latest.camera])
        return Screen(policy, suspicion, pieces, self._vocabulary, latest)

    def devices(self, camera: str) -> list[str]:
        """All that are heard, or whose carriers may still be in view."""
        return list({**self._carriers, **self._memories[camera].carriers})

    def release(self, final: FinalFrame, policy: Policy, verdict: Verdict | None) -> FinalFrame:
        if verdict:
            final = _veiled(
                final, verdict, since_ns=final.frame.stamp_ns - JUDGED_NS if policy.varies else None
            )
        heard = {*final.unplaced, *(it.device for it in final.ranges)}
        heard.update(*[it.devices for it in final.labels])
        day, stranger = policy.day_of(final.frame), Carrier()
        names = {it: policy.alias(it, self._carriers.get(it, stranger), day) for it in heard}
        if all(name == device for device, name in names.items()):
            return final
        return replace(
            final,
            labels=tuple(renamed(final.labels, lambda label, device: names[device])),
            ranges=tuple(it._replace(device=names[it.device]) for it in final.ranges),
            unplaced=tuple(sorted(map(names.__getitem__, final.unplaced))),
        )


def renamed(labels: Iterable[Label], name_of: Callable[[Label, str], str | None]) -> Iterable[Label]:
    """A label that loses one name loses all, since the others would say whose that one is."""
    for label in labels:
        names = tuple(filter(None, (name_of(label, device) for device in label.devices)))
        if len(names) < len(label.devices):
            yield replace(label, devices=(), device_confidence=0.0)
        else:
            yield replace(label, devices=names) if names != label.devices else label


def _veiled(final: FinalFrame, verdict: Verdict, since_ns: int | None) -> FinalFrame:
    frame, veil, withheld = final.frame, verdict.veil, verdict.withheld
    return replace(
        final,
        frame=replace(
            frame,
            picture=frame.picture and veil.over(frame.picture),
            detections=frame.detections and detections_left_by(veil, frame.detections),
            masked=max(frame.masked, veil.share),
            points=None if frame.points is None else frame.points[veil.spares(frame.points)],
        ),
        labels=tuple(renamed(final.labels, lambda label, device: None if device in withheld else device)),
        ranges=tuple(
            it
            for it in final.ranges
            if it.device not in withheld and (since_ns is None or it.stamp_ns >= since_ns)
        ),
        unplaced=tuple(it for it in final.unplaced if it not in withheld),
        veil=veil,
    )
