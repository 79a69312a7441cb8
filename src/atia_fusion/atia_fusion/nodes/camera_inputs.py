"""One camera's subscriptions."""

import time
from collections.abc import Callable

from message_filters import ApproximateTimeSynchronizer, SimpleFilter

from atia_core.nodes.inputs import IMAGES, SILENT_S, DetectionsInput, Input, PolledInput
from atia_core.nodes.shell import Shell
from atia_core.recordings.message_types import CAMERA_INFO
from atia_core.ros_messages import Message, stamp_ns_of
from atia_fusion.live.camera_feed import CameraFeed
from atia_fusion.live.shots import MOST_WAITING
from atia_fusion.settings import CameraTopics

DEPTH = 30
SLOP_S = 0.005  # A detector copies its image's stamp, though perhaps by way of a float.


class CameraInputs:
    """The synchroniser pairs images with outside detections, which come once a frame.

    It needs a message on every topic, so it would drop frames for want of a range, or of a camera info that
    was latched. Those are matched by the feeds instead.
    """

    def __init__(
        self, node: Shell, topics: CameraTopics, feed: CameraFeed, on_rewind: Callable[[], None]
    ) -> None:
        self.feed = feed
        self._node, self._on_rewind = node, on_rewind
        self.info = PolledInput(node, topics.camera_info_topic or "", (CAMERA_INFO,), DEPTH, feed.calibrate)
        self._synchroniser: ApproximateTimeSynchronizer | None = None
        self._images, self._detections = SimpleFilter(), SimpleFilter()
        self._paired_s, self._image_ns, self._detections_ns = 0.0, 0, 0
        if topics.image_topic:
            self._sources = [Input(node, topics.image_topic, IMAGES, DEPTH, self._on_frame)]
        else:
            self._sources = [DetectionsInput(node, topics.detections_topic or "", DEPTH, self._on_frame)]
        if topics.image_topic and topics.detections_topic:
            self._sources.append(DetectionsInput(node, topics.detections_topic, DEPTH, self._on_detections))
            self._synchroniser = ApproximateTimeSynchronizer(
                [self._images, self._detections], MOST_WAITING, SLOP_S
            )
            self._synchroniser.registerCallback(self._on_pair)

    @property
    def inputs(self) -> list[Input]:
        return [*self._sources, self.info]

    def obstacle(self) -> str | None:
        """The first thing that keeps this camera's frames from the engine."""
        if silence := next(filter(None, (source.silence() for source in self._sources)), None):
            return silence
        if self._synchroniser and time.monotonic() - self._paired_s > SILENT_S:
            return (
                f"the stamps on {self._sources[1].topic} are not those of recent images; the latest is "
                f"{(self._image_ns - self._detections_ns) / 1e9:.3f} s older. The detector must copy each "
                f"image's header, and answer within {MOST_WAITING} frames"
            )
        if not self.info.count:
            return f"no camera info: {self.info.silence()}"
        return self.feed.obstacle

    def _on_frame(self, message: Message) -> None:
        self._image_ns = stamp_ns_of(message)
        self.info.poll()
        if self.feed.jumps_back(message):
            self._on_rewind()
            self._forget(lambda stamp_ns: stamp_ns > self._image_ns + SILENT_S * 1e9)
        if ticket := self.feed.admit(message, self._node.get_clock().now().nanoseconds):
            (self._images.signalMessage if self._synchroniser else self.feed.add)(ticket)

    def _on_detections(self, message: Message) -> None:
        self._detections_ns = stamp_ns_of(message)
        self._detections.signalMessage(message)

    def _on_pair(self, ticket: Message, detections: Message) -> None:
        self._paired_s, paired_ns = time.monotonic(), stamp_ns_of(ticket)
        self._forget(lambda stamp_ns: stamp_ns < paired_ns - SLOP_S * 1e9)
        self.feed.add(ticket, detections)

    def _forget(self, is_stale: Callable[[int], bool]) -> None:
        """The synchroniser makes room by dropping its oldest, so a looped bag would lose a whole lap."""
        for queue in self._synchroniser.queues if self._synchroniser else ():
            for stamp_ns in list(filter(is_stale, queue)):
                del queue[stamp_ns]
