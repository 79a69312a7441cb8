"""A phone that is asked too soon gives its last result again."""

from atia_ftm_driver.formats.result import Result

REPEATED = "a repeat of the last result; leave 200 ms between requests"
_MOST_LINKS = 4096


class Repeats:
    """Some apps stamp a result themselves, so that a repeat has a new time: then do not `trust_times`."""

    def __init__(self, *, trust_times: bool) -> None:
        self._trust_times = trust_times
        self._latest: dict[tuple[str | None, str | None], Result] = {}

    def screened(self, result: Result) -> Result:
        if result.failure:
            return result
        link = result.device, result.peer
        last = self._latest.pop(link, None)
        self._latest[link] = result
        if len(self._latest) > _MOST_LINKS:
            del self._latest[next(iter(self._latest))]
        if not last or last._replace(clock_ns=result.clock_ns) != result:
            return result
        same_time = result.clock_ns is not None and result.clock_ns == last.clock_ns
        # No new result has both the range and the deviation of the last, to the millimetre.
        return result.failed(REPEATED) if same_time or (result.std_m and not self._trust_times) else result
