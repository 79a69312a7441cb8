"""Runs radios without ROS: shows their ranges, records them, and forwards them."""

import select
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from atia.range_table import cells_of, recording_into
from atia.range_view import range_view
from atia.terminal import stopping_gently
from atia_core.errors import InputError
from atia_core.health import Status
from atia_ftm_driver.backends.base import Backend, Measurement
from atia_ftm_driver.forwarder import Forwarder
from atia_ftm_driver.radio import Radio

STEP_S = 0.02
MOST_BEFORE_ZERO = 20_000  # Ranges that wait for Enter. A recording uses those of the last 30 s.


@dataclass(frozen=True)
class Session:
    conceal: Callable[[str], str]
    out: Path | None
    forwarder: Forwarder | None
    seconds: float | None
    zero_ns: int | Literal["enter"]


def run_radios(backends: Mapping[str, Backend], session: Session) -> None:
    """Until Ctrl-C, the given time, or the end of every radio."""
    arrived: deque[Measurement] = deque()
    with stopping_gently() as stop, ExitStack() as stack:
        table = stack.enter_context(recording_into(session.out)) if session.out else None
        forwarder = stack.enter_context(closing(session.forwarder)) if session.forwarder else None
        view = stack.enter_context(range_view(lists_readings=not table and not forwarder))
        radios = [stack.enter_context(closing(Radio(*it, arrived.append))) for it in backends.items()]
        zero = _Zero(session.zero_ns, view.say)
        untimed: deque[Measurement] = deque(maxlen=MOST_BEFORE_ZERO)

        def statuses() -> list[Status]:
            return [radio.status() for radio in radios] + ([forwarder.status()] if forwarder else [])

        def pass_on(zero_ns: int | None) -> int:
            fresh = [arrived.popleft() for _ in range(len(arrived))]
            untimed.extend(fresh if zero_ns is None else ())
            if table and zero_ns is not None:
                for measurement in (*untimed, *fresh):
                    table.add(cells_of(measurement, zero_ns, session.conceal))
                untimed.clear()
                table.flush()
            if forwarder:
                forwarder.send(fresh)
            view.add([cells_of(it, zero_ns or zero.started_ns, session.conceal) for it in fresh])
            return len(fresh)

        count = 0
        while not (stop.wait(STEP_S) or zero.has_run(session.seconds) or all(it.has_ended for it in radios)):
            count += pass_on(zero.known_ns())
            view.show(statuses)
        last_statuses = statuses()
        for radio in radios:
            radio.close()
        count += pass_on(zero.settled_ns())
        view.show(lambda: last_statuses, at_once=True)
        if forwarder and not forwarder.drain():
            raise InputError(f"Not every range was sent: {forwarder.status().message}.")
    if not count:
        raise InputError("No range came; see above.")
    print(f"{count} ranges" + (f" are in {session.out}." if session.out else "."), file=sys.stderr)


class _Zero:
    """The moment that is t = 0, which may be when Enter is pressed."""

    def __init__(self, wanted_ns: int | Literal["enter"], say: Callable[[str], None]) -> None:
        self.started_ns, self._say = time.time_ns(), say
        self._zero_ns: int | None = None
        self._since_s = 0.0
        if wanted_ns == "enter":
            say("Press Enter at the moment that the video starts.")
        else:
            self._set(wanted_ns)

    def known_ns(self) -> int | None:
        if self._zero_ns is None and select.select([sys.stdin], [], [], 0)[0]:
            self._set(time.time_ns())
            sys.stdin.readline()
        return self._zero_ns

    def settled_ns(self) -> int | None:
        if self._zero_ns is None:
            self._say("Enter was never pressed, so t counts from the start.")
            self._set(self.started_ns)
        return self._zero_ns

    def has_run(self, seconds: float | None) -> bool:
        return (
            seconds is not None and self._zero_ns is not None and time.monotonic() - self._since_s > seconds
        )

    def _set(self, zero_ns: int) -> None:
        self._zero_ns, self._since_s = zero_ns, time.monotonic()
        moment = datetime.fromtimestamp(zero_ns / 1e9).astimezone().isoformat(timespec="milliseconds")
        self._say(f"t = 0 is {moment}, or {zero_ns / 1e9:.3f} in Unix time.")
