"""From the radios' messages to ranges whose anchors are placed. No frame ever waits for them."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable

from atia_core.health import Setbacks
from atia_core.limits import SPELL_S, radio_overload
from atia_core.recordings.checks import LONGEST_MEDIAN_M, TOLERABLE_SKEW_S
from atia_core.recordings.settings import RecordingSettings
from atia_core.records import Range
from atia_core.ros_messages import Message, frame_name, range_of, stamp_ns_of
from atia_fusion.live.leads import Leads
from atia_fusion.live.locator import Locator, NotYetError

PATIENCE_S = 3.0
FIRST_PATIENCE_S = 30.0  # Ranges from before the first frame still tell who is coming.
MOST_WAITING = 10_000  # For one anchor.
JUDGED_READINGS = 30


class _Load:
    """How much the radios have brought in the present spell."""

    def __init__(self) -> None:
        self.trouble: str | None = None
        """It lasts until a whole spell has kept within the limits."""
        self._excess: str | None
        self._start(None)

    def add(self, reading: Range, now_ns: int) -> str | None:
        """Why there is no room for it, if there is none."""
        if (spell := now_ns // (SPELL_S * 10**9)) != self._spell:
            self.trouble = self._excess
            self._start(spell)
        devices, anchors = self._devices, self._anchors
        counts = (
            len(devices) + (reading.device not in devices),
            len(anchors) + (reading.anchor not in anchors),
        )
        if cause := radio_overload(*counts, self._ranges + 1):
            self.trouble = self._excess = cause
            return cause
        devices.add(reading.device)
        anchors.add(reading.anchor)
        self._ranges += 1
        return None

    def _start(self, spell: int | None) -> None:
        self._spell, self._devices, self._anchors, self._ranges = spell, set[str](), set[str](), 0
        self._excess = None


class RangeFeed:
    def __init__(
        self,
        settings: RecordingSettings,
        locator: Locator,
        conceal: Callable[[str], str],
        left_out: Setbacks,
        deliver: Callable[[Range], None],
        rig_offset_s: float = 0.0,
    ) -> None:
        self._setting_s = settings.range_clock_offset_s
        self._offset_s = self._setting_s + rig_offset_s
        self._locator, self._conceal, self._left_out, self._deliver = locator, conceal, left_out, deliver
        self._leads, self._load = Leads(), _Load()
        self._waiting: dict[str, deque[tuple[Range, str, float]]] = defaultdict(deque)
        self._too_long: deque[bool] = deque(maxlen=JUDGED_READINGS)

    def add(self, message: Message, now_ns: int) -> None:
        stamp_ns = stamp_ns_of(message) + round(self._offset_s * 1e9) if stamp_ns_of(message) else now_ns
        reading = range_of(message, (0.0, 0.0, 0.0))._replace(stamp_ns=stamp_ns)
        self._leads.add(stamp_ns, now_ns)
        self._too_long.append(reading.range_m > LONGEST_MEDIAN_M)
        if cause := self._load.add(reading, now_ns):
            self._left_out.note(cause)
            return
        self._waiting[reading.anchor].append((reading, frame_name(message.header.frame_id), time.monotonic()))

    def place(self) -> None:
        """Call this several times a second. One anchor's missing transform holds up no other."""
        for anchor, waiting in list(self._waiting.items()):
            while waiting:
                reading, frame, since_s = waiting[0]
                try:
                    xyz = self._locator.anchor_at(anchor, frame, reading.stamp_ns)
                    self._deliver(reading._replace(anchor_xyz=xyz))
                except NotYetError as error:
                    patience_s = PATIENCE_S if self._locator.world_frame else FIRST_PATIENCE_S
                    if time.monotonic() - since_s < patience_s and len(waiting) < MOST_WAITING:
                        break
                    self._left_out.note(self._conceal(str(error)))
                waiting.popleft()
            if not waiting:
                del self._waiting[anchor]

    def skew_s(self, cameras: Iterable[Leads]) -> float | None:
        """How far the radios' clock seems to run ahead of a camera's, after the offset. The worst counts."""
        skews_s = (self._leads.ahead_of_s(camera) for camera in cameras)
        return max((skew_s for skew_s in skews_s if skew_s is not None), key=abs, default=None)

    def trouble(self, cameras: Iterable[Leads]) -> str | None:
        if self._load.trouble:  # A range that was left out may be of someone who has opted out.
            return self._load.trouble
        if (skew_s := self.skew_s(cameras)) and abs(skew_s) > TOLERABLE_SKEW_S:
            side = "ahead of" if skew_s > 0 else "behind"
            return (
                f"the radios' clock seems to be {side} the camera's; it is by {abs(skew_s):.2f} s, so "
                f"synchronise the computers, or set `range_clock_offset_s: {self._setting_s - skew_s:.2f}`"
            )
        if sum(self._too_long) > JUDGED_READINGS / 2:
            return "the ranges look like millimetres or centimetres; publish them in metres"
        return None
