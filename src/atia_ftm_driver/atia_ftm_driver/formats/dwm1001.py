"""The lines that a DWM1001 in tag mode prints after `lec` or `les`."""

import re

from atia_ftm_driver.formats.result import GARBLED, Result

SIGNATURE = re.compile(r"DIST,\d,AN\d,|\b[0-9A-F]{4}\[[-\d.,]+\]=|^POS,-?\d|^dwm> ")

ONLY_POSITIONS = "`lep` prints positions, and no ranges; use `lec`"

_METRES = r"-?\d{1,4}\.\d\d"
_PLACE = rf"{_METRES},{_METRES},{_METRES}"
_FIX = rf"(?:(?:{_METRES}|-?nan),){{3}}\d{{1,3}}"
_LEC_RANGE = re.compile(rf",AN(\d),([0-9A-F]{{4}}),{_PLACE},({_METRES})")
_LEC = re.compile(rf"DIST,(?P<count>\d)(?:{_LEC_RANGE.pattern})*(?:,POS,{_FIX})?")
_LES_RANGE = re.compile(rf"([0-9A-F]{{4}})\[{_PLACE}\]=({_METRES})")
_LES = re.compile(rf"{_LES_RANGE.pattern}(?: {_LES_RANGE.pattern})*(?: le_us=\d+)?(?: est\[{_FIX}\])?")
_LEP = re.compile(rf"POS,{_FIX}")
_PREFIX = re.compile(r"^(?:\[[\d:. -]+\] ?)?(?:dwm> ?)*")  # A terminal's time, and the prompt.
_PART_OF_A_FIX = re.compile(r"DIST,|AN\d,|\]=|\d,-?\d+\.\d\d")


class Dwm1001Parser:
    """Lines have no checksum. One that is amiss anywhere gives no range, since it may be two spliced."""

    def feed(self, line: str) -> list[Result]:
        line = _PREFIX.sub("", " ".join(line.split()))
        if lec := _LEC.fullmatch(line):
            found = _LEC_RANGE.findall(line)
            if [int(index) for index, _, _ in found] == list(range(int(lec["count"]))):
                return _results([(module, metres) for _, module, metres in found])
        elif _LES.fullmatch(line):
            return _results(_LES_RANGE.findall(line))
        elif _LEP.fullmatch(line):
            return [Result(failure=ONLY_POSITIONS)]
        return [Result(failure=GARBLED)] if _PART_OF_A_FIX.search(line) else []

    def finish(self) -> list[Result]:
        return []


def _results(ranges: list[tuple[str, str]]) -> list[Result]:
    if len(dict(ranges)) < len(ranges):
        return [Result(failure=GARBLED)]
    return [Result(module, float(metres)).checked() for module, metres in ranges]
