"""Another computer's clock in terms of ours, from when its packets were sent and when they came."""

LATE_NS = 2 * 10**9
RESTART_AFTER_NS = 3 * 10**9
PERIOD_NS = 10 * 10**9  # In two of these, a crystal that is 100 ppm off drifts by 2 ms.


class SenderClock:
    """A network only ever delays, so the quickest recent packet tells the offset best."""

    def __init__(self, sent_ns: int, arrival_ns: int) -> None:
        self._least_ns = [arrival_ns - sent_ns] * 2  # In the last period, and in this one.
        self._period_start_ns = arrival_ns
        self._late: tuple[int, int] | None = None  # Since when packets have been late, and by what offset.

    def offset_ns(self, sent_ns: int, arrival_ns: int) -> int | None:
        """What to add to the sender's times. None for a packet that seems to have been long under way.

        The sender's clock may have restarted, or stood still while it slept. Only time can tell that from a
        backlog, which drains.
        """
        seeming_ns = arrival_ns - sent_ns
        if seeming_ns - min(self._least_ns) > LATE_NS:
            if self._late is None or abs(seeming_ns - self._late[1]) > LATE_NS:
                self._late = arrival_ns, seeming_ns
            if arrival_ns - self._late[0] < RESTART_AFTER_NS:
                return None
            self._least_ns = [min(seeming_ns, self._late[1])] * 2
        self._late = None
        if arrival_ns - self._period_start_ns > PERIOD_NS:
            self._least_ns, self._period_start_ns = [self._least_ns[1], seeming_ns], arrival_ns
        self._least_ns[1] = min(self._least_ns[1], seeming_ns)
        return min(self._least_ns)
