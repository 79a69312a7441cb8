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


class Miss(NamedTuple):
    """A measurement or a line that gave no range."""

    cause: str
    """And after a semicolon the fix. It quotes nothing that a radio or a sender has said."""
    peer: str | None = None
    """Whose range it would have been, by the name that its measurements have."""


class Listening(NamedTuple):
    """A radio that only listens has opened its port."""

    if_silent: str
    """The likely cause and the fix, for whenever nothing comes."""


Report = Measurement | Miss | Listening


class Backend(Protocol):
    caveat: str | None
    """What whoever watches the diagnostics must know, such as that the ranges are not real."""

    def measure(self, stop: Event) -> Iterator[Report]:
        """Measurements and misses as they happen, until `stop` is set or there are no more.

        It runs in a thread of its own, and may block. On a fault it raises InputError or OSError, with the
        fix in the message, and is called again after a pause. The message may be logged, so it quotes
        no input.
        """
