"""What a radio says of one measurement, in its own terms."""

from typing import NamedTuple, Protocol

from atia_core.screening import LONGEST_RANGE_M

GARBLED = "a line is garbled; if many are, use a shorter cable, and let no other program read the port"
CUT_SHORT = "the output stops before the result"
NO_RESPONSE = "no response; check that it is switched on, in reach and on that channel"
REJECTED = "the request was rejected; check that it is an FTM responder, and restart it if that goes on"


class Result(NamedTuple):
    peer: str | None = None
    """The far end's address, SSID or ID, where the output gives one."""
    range_m: float | None = None
    rssi_dbm: float | None = None
    std_m: float | None = None
    clock_ns: int | None = None
    """When it was measured, by the radio's own clock."""
    device: str | None = None
    """Who measured, where the output says so. The peer is then an anchor."""
    failure: str | None = None
    """Why there is no range, and after a semicolon the fix. It never quotes the output."""

    def checked(self) -> "Result":
        """Without the numbers that firmware prints when it has none. A negative range is a real reading."""
        if self.range_m is None:
            return self
        if self.range_m == 0:
            return self.failed("a success of exactly 0 m, which is no measurement")
        if not abs(self.range_m) <= LONGEST_RANGE_M:
            return self.failed(f"a range beyond {LONGEST_RANGE_M:.0f} m, which is no measurement")
        return self._replace(
            rssi_dbm=self.rssi_dbm if self.rssi_dbm and -127 < self.rssi_dbm < -1 else None,
            std_m=self.std_m if self.std_m and 0 < self.std_m <= LONGEST_RANGE_M else None,
        )

    def failed(self, cause: str) -> "Result":
        return Result(self.peer, clock_ns=self.clock_ns, device=self.device, failure=cause)


class LineParser(Protocol):
    def feed(self, line: str) -> list[Result]:
        """The results that this line completes."""

    def finish(self) -> list[Result]:
        """What was under way when the output ended."""
