"""Passes on the results of those whom the user has listed, under the user's names."""

from collections.abc import Iterable
from typing import Self

from atia_ftm_driver.backends.base import Measurement, Miss
from atia_ftm_driver.formats.result import Result
from atia_ftm_driver.peers import Peer, identity

MOST_UNLISTED = 1000  # Phones keep drawing new addresses.
UNNAMED = "responder"


class Roster:
    """`own` names the radio. It is the anchor, unless it is `carried` or a result names its own device.

    An empty list takes anyone; the live radios' settings do not allow that for devices.
    """

    def __init__(self, own: str, devices: Iterable[Peer], anchors: Iterable[Peer], *, carried: bool) -> None:
        self._own, self._carried = own, carried
        self._lists = {
            role: {identity(peer.known_as): peer for peer in peers}
            for role, peers in (("devices", devices), ("anchors", anchors))
        }
        self._unlisted: dict[str, set[str]] = {role: set() for role in self._lists}
        self._heard: set[Peer] = set()

    @classmethod
    def of_initiator(cls, own: str, peers: Iterable[Peer], *, carried: bool) -> Self:
        return cls(own, () if carried else peers, peers if carried else (), carried=carried)

    def admit(self, result: Result, stamp_ns: int) -> Measurement | Miss:
        if result.failure and not result.peer:
            return Miss(result.failure)
        peer_role = "anchors" if self._carried or result.device else "devices"
        ends = {peer_role: result.peer or UNNAMED} | ({"devices": result.device} if result.device else {})
        names = dict.fromkeys(self._lists, self._own)
        for role, known_as in ends.items():
            peer = self._lists[role].get(identity(known_as))
            if peer:
                self._heard.add(peer)
            elif self._lists[role]:
                return self._ignore(role, known_as)
            names[role] = peer.name if peer else known_as
        if result.range_m is None:
            # By a name from the user's lists where there is one, and not by what a sender has made up.
            role = "devices" if result.device and self._lists["devices"] else peer_role
            return Miss(result.failure or "no result", names[role])
        return Measurement(
            stamp_ns, names["anchors"], names["devices"], result.range_m, result.rssi_dbm, result.std_m
        )

    def _ignore(self, role: str, known_as: str) -> Miss:
        unlisted = self._unlisted[role]
        if len(unlisted) < MOST_UNLISTED:
            unlisted.add(identity(known_as))
        unheard = [peer.label for peer in self._lists[role].values() if peer not in self._heard]
        advice = f", and never heard: {', '.join(unheard[:5])}, so look for a typo" if unheard else ""
        return Miss(f"{role} that are not listed are ignored; there are {len(unlisted)}{advice}")
