"""What the driver asks of a radio."""

from collections.abc import Iterator
from threading import Event
from typing import NamedTuple, Protocol


class Measurement(NamedTuple):
    stamp_ns: int
    """When it was measured, by the system's clock."""
    anchor: str
    device: str
    range_m: float
    rssi_dbm: float | None = None
    std_m: float | None = None


class Backend(Protocol):
    caveat: str | None
    """What whoever watches the diagnostics must know, such as that the ranges are not real."""

    def measure(self, stop: Event) -> Iterator[Measurement]:
        """Measurements as they are made, until `stop` is set or there are no more.

        It runs in a thread of its own, and may block. On a fault it raises InputError or OSError, with the
        fix in the message, and is called again after a pause.
        """
