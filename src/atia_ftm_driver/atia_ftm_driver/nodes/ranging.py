"""The ranging node: every configured radio's measurements, on one topic."""

import time
from collections.abc import Iterator

from atia_msgs.msg import Range as RangeMessage

from atia_core.health import Level, Status
from atia_core.nodes.messages import encode
from atia_core.nodes.parameters import read_settings
from atia_core.nodes.shell import Shell, run
from atia_core.records import Range
from atia_core.rig import load_rig
from atia_ftm_driver.backends.base import Measurement
from atia_ftm_driver.radio import Radio, make_backend
from atia_ftm_driver.settings import RangingNodeSettings

DEPTH = 400


class RangingNode(Shell):
    def __init__(self) -> None:
        super().__init__("atia_ranging")
        settings = read_settings(self, RangingNodeSettings)
        self._rig = load_rig(settings.rig)
        start_ns = round((settings.start_time_s or time.time()) * 1e9)
        backends = {
            name: make_backend(name, radio, self._rig, start_ns) for name, radio in settings.radios.items()
        }
        self._ranges = self.create_publisher(RangeMessage, "ranges", DEPTH)
        self._radios = [Radio(name, backend, self._publish) for name, backend in backends.items()]

    def statuses(self) -> Iterator[Status]:
        if not self._radios:
            yield Status("radios", Level.WARN, "no ranges: none is configured; add one under `radios`")
        yield from (radio.status() for radio in self._radios)

    def close(self) -> None:
        for radio in self._radios:
            radio.close()

    def _publish(self, measurement: Measurement) -> None:
        stamp_ns, anchor, device, range_m, rssi_dbm, std_m = measurement
        reading = Range(self.from_system_time(stamp_ns), anchor, device, range_m, (0, 0, 0), rssi_dbm, std_m)
        self._ranges.publish(encode.range(reading, self._rig.anchor_frame(anchor)))


def main() -> None:
    run(RangingNode)
