"""The lines of iw's request file. They are checked here, since iw takes an unknown `bw` for 20 MHz."""

import re

from atia_ftm_driver.peers import MAC, Peer, identity

# How far the middle of a wide channel may lie from that of its primary 20 MHz.
_CENTRE_OFFSETS_MHZ = {20: (0,), 40: (10,), 80: (10, 30), 160: (10, 30, 50, 70)}
_OPTION = re.compile(r"(bw|cf|cf1|ftms_per_burst|retries|burst_duration)=([1-9]\d{0,3})|asap")


def address_of(peer: Peer) -> str:
    address = peer.known_as.split()[0]
    if not MAC.fullmatch(address):
        raise ValueError(f"{peer.label} needs its hardware address: six pairs of digits, with colons")
    return bytes.fromhex(identity(address)).hex(":")


def request_line(peer: Peer, usual_options: str) -> str:
    address = address_of(peer)
    options: dict[str, int | None] = {}
    for word in [*usual_options.split(), *peer.known_as.split()[1:]]:
        if not (option := _OPTION.fullmatch(word)):
            raise ValueError(
                f"{peer.label} has an option that is none of bw=N, cf=N, cf1=N, ftms_per_burst=N, retries=N, "
                "burst_duration=N and asap"
            )
        options[option[1] or word] = int(option[2]) if option[2] else None
    if fault := _channel_fault(options.get("bw"), options.get("cf"), options.get("cf1")):
        raise ValueError(f"for {peer.label}, {fault}")
    return " ".join([address, *(f"{name}={value}" if value else name for name, value in options.items())])


def _channel_fault(width_mhz: int | None, primary_mhz: int | None, centre_mhz: int | None) -> str | None:
    if width_mhz not in _CENTRE_OFFSETS_MHZ:
        return "`bw` must be 20, 40, 80 or 160"
    if not primary_mhz or not 2412 <= primary_mhz <= 7115:
        return "`cf` must be a frequency in MHz, such as 2412 for channel 1"
    if abs((centre_mhz or primary_mhz) - primary_mhz) not in _CENTRE_OFFSETS_MHZ[width_mhz]:
        return f"`cf1` must be the middle of the {width_mhz} MHz channel that holds `cf`"
    return None
