"""The camera node: images and their calibration, for a vehicle that has no camera driver of its own."""

import time
from collections.abc import Iterator

from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from atia.capture import Capture
from atia.settings import CameraNodeSettings
from atia_core.arrays import Pixels
from atia_core.camera_info import fitted, load_calibration
from atia_core.errors import InputError
from atia_core.frame_names import optical_frame
from atia_core.health import Level, Status
from atia_core.nodes.messages import encode
from atia_core.nodes.parameters import read_settings
from atia_core.nodes.shell import Shell, run
from atia_core.picture import Picture

DEPTH = 10


class CameraNode(Shell):
    def __init__(self) -> None:
        super().__init__("atia_camera")
        settings = read_settings(self, CameraNodeSettings)
        calibration = load_calibration(settings.calibration) if settings.calibration else None
        self._lens = calibration.lens() if calibration else None
        self._frame = settings.frame or optical_frame(settings.name)
        self._uncalibrated = None if calibration else "none is given; set the camera's `calibration`"
        self._raw = self.create_publisher(Image, f"{settings.name}/image_raw", DEPTH)
        self._jpeg = self.create_publisher(CompressedImage, f"{settings.name}/image_raw/compressed", DEPTH)
        self._info = self.create_publisher(CameraInfo, f"{settings.name}/camera_info", DEPTH)
        start_ns = round((settings.start_time_s or time.time()) * 1e9)
        self._capture = Capture(settings, calibration, start_ns, self._publish)

    def statuses(self) -> Iterator[Status]:
        yield self._capture.status()
        if self._uncalibrated:
            yield Status("calibration", Level.ERROR, f"no camera info: {self._uncalibrated}")
        else:
            yield Status("calibration", Level.OK, "calibrated")

    def close(self) -> None:
        self._capture.close()

    def _publish(self, stamp_ns: int, pixels: Pixels) -> None:
        header = encode.header(self.from_system_time(stamp_ns), self._frame)
        if self._lens:
            try:
                self._info.publish(encode.camera_info(header, fitted(self._lens, *pixels.shape[1::-1])))
                self._uncalibrated = None
            except InputError as error:
                self._uncalibrated = str(error)
        if self._raw.get_subscription_count():
            self._raw.publish(encode.image(header, pixels))
        if self._jpeg.get_subscription_count():
            self._jpeg.publish(encode.jpeg(header, Picture(pixels=pixels)))


def main() -> None:
    run(CameraNode)
