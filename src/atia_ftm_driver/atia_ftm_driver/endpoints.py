"""`HOST:PORT`, as users type it."""

import ipaddress
import re
from typing import NamedTuple

_ENDPOINT = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:.]+)\]:|(?P<host>[\w.-]+):)?(?P<port>\d{1,5})")


class Endpoint(NamedTuple):
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False


def read_endpoint(text: str) -> Endpoint:
    """A bare port is on this computer's loopback."""
    found = _ENDPOINT.fullmatch(text.strip())
    if not found or not 0 < int(found["port"]) < 2**16:
        raise ValueError(
            "give PORT or HOST:PORT, with a port from 1 to 65535 and an IPv6 address in brackets"
        )
    host = found["v6"] or found["host"] or "localhost"
    return Endpoint("127.0.0.1" if host == "localhost" else host, int(found["port"]))
