"""The lists of devices and anchors that users type: a name of their own for each address, SSID or ID."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from atia_core.pseudonyms import PSEUDONYM, Pseudonyms, address_digits

MAC = re.compile(r"[0-9a-f]{1,2}(?:[:-][0-9a-f]{1,2}){5}|[0-9a-f]{12}", re.IGNORECASE)
UWB_ID = re.compile(r"(?:0x|DW)?([0-9a-f]{4})", re.IGNORECASE)
_ANY_KEY = Pseudonyms(b"")


class Peer(NamedTuple):
    name: str
    """What its ranges are published under. Without a name, that is what it is known by."""
    known_as: str
    label: str
    """For diagnostics, so never an address."""


def identity(known_as: str) -> str:
    """The same for every spelling."""
    if MAC.fullmatch(known_as):
        return address_digits(known_as)
    module = UWB_ID.fullmatch(known_as)
    return module[1].upper() if module else known_as


def without_addresses(text: str) -> str:
    """Even the name of a USB port or of a WiFi interface may hold one."""
    return PSEUDONYM.sub("***", _ANY_KEY.conceal(text))


def read_peers(entries: Iterable[str]) -> list[Peer]:
    peers = []
    for number, entry in enumerate(entries, start=1):
        name, has_name, known_as = (part.strip() for part in entry.partition("="))
        first_word = name.partition(" ")[0]
        if MAC.fullmatch(first_word) and (first_word != name or not has_name):  # iw's options may follow it.
            name, known_as = first_word, entry.strip()
        # With a colon, it may be an address that was mistyped.
        label = (
            name
            if name and ":" not in name and without_addresses(name) == name
            else f"number {number} of the list"
        )
        peers.append(Peer(name, known_as or name, label))
    return peers


def _as_entries(typed: Any) -> tuple[str, ...]:
    """`NAME=ID` or `ID`. A list of texts is the one form that a ROS parameter and an option can take too."""
    if isinstance(typed, str):
        return _as_entries(typed.split(","))
    entries = []
    for item in typed if isinstance(typed, list | tuple) else [typed] if typed else []:
        for name, known_as in item.items() if isinstance(item, dict) else [(item, None)]:
            if not isinstance(name, str) or not isinstance(known_as, str | None):
                raise ValueError("give each as `NAME: ID` or as `ID`, with an ID of digits in quotes")
            entries.append(f"{name}={known_as}" if known_as else name.strip())
    _check(read_peers(entries))
    return tuple(entries)


def _check(peers: list[Peer]) -> None:
    names, identities = set(), set()
    for peer in peers:
        if not peer.name or not (peer.name + peer.known_as).isprintable():
            raise ValueError("an entry is empty, or holds a control character")
        if MAC.fullmatch(peer.name) and not peer.known_as.startswith(peer.name):
            raise ValueError(f"{peer.label} has an address for its name; put the name first")
        if peer.name in names or identity(peer.known_as) in identities:
            raise ValueError(f"{peer.label} is listed twice; keep one")
        names.add(peer.name)
        identities.add(identity(peer.known_as))


Peers = Annotated[tuple[str, ...], BeforeValidator(_as_entries)]
