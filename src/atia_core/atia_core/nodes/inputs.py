"""A subscription that fits itself to its publishers, and that can say why it hears nothing."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.callback_groups import CallbackGroup, MutuallyExclusiveCallbackGroup
from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name

from atia_core.errors import InputError
from atia_core.nodes.messages import encode, message_type
from atia_core.nodes.shell import Shell
from atia_core.recordings.message_types import COMPRESSED_IMAGE, DETECTIONS, IMAGE, deserialize, typestore
from atia_core.recordings.storage.base import Topic
from atia_core.ros_messages import Message, stamp_ns_of

SILENT_S = 2.0
IMAGES = (IMAGE, COMPRESSED_IMAGE)


class _Terms(NamedTuple):
    topic: str
    type: str
    reliable: bool = True
    """Large images get through far more often reliably, but a best-effort publisher must be met as such."""
    latched: bool = False


class Input:
    """`types` are those that the callback takes. For images, a topic's `/compressed` twin will do."""

    _raw = False

    def __init__(
        self, node: Shell, topic: str, types: tuple[str, ...], depth: int, callback: Callable[[Message], None]
    ) -> None:
        try:
            validate_topic_name(topic)
        except InvalidTopicNameException as error:
            raise InputError(str(error)) from None
        self.topic: str = node.resolve_topic_name(topic)
        self.count = 0
        self._node, self._types, self._depth, self._callback = node, types, depth, callback
        self._names = [self.topic, *[f"{self.topic}/compressed"] * (types == IMAGES)]
        self._heard_s = -math.inf
        self._subscribe(_Terms(self.topic, types[-1] if self.topic.endswith("/compressed") else types[0]))

    def adapt(self) -> None:
        """Call this a few times a second."""
        for name in self._names:
            offers = [
                it for it in self._node.get_publishers_info_by_topic(name) if it.topic_type in self._types
            ]
            if offers:
                qos = [offer.qos_profile for offer in offers]
                terms = _Terms(
                    name,
                    offers[0].topic_type,
                    all(it.reliability == ReliabilityPolicy.RELIABLE for it in qos),
                    all(it.durability == DurabilityPolicy.TRANSIENT_LOCAL for it in qos),
                )
                if terms != self._terms:
                    self._node.destroy_subscription(self._subscription)
                    self._subscribe(terms)
                return

    def silence(self, within_s: float = SILENT_S) -> str | None:
        """Why no message has come lately, if none has."""
        if time.monotonic() - self._heard_s < within_s:
            return None
        topic, wanted = self._terms.topic, " or ".join(self._types)
        offered = {offer.topic_type for offer in self._node.get_publishers_info_by_topic(topic)}
        if offered.intersection(self._types):
            return f"{topic} is silent; it has a publisher, so look at that node's log"
        if offered:
            return f"{topic} has the wrong type; it is {min(offered)}, and must be {wanted}"
        others = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if set(types).intersection(self._types)
            and self._node.count_publishers(name)
            and "/atia/" not in name
        ]
        hint = (
            f"these have its type: {', '.join(others[:8])}" if others else f"no topic has the type {wanted}"
        )
        return f"nothing publishes {topic}; {hint}"

    def _subscribe(self, terms: _Terms) -> None:
        qos = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE if terms.reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if terms.latched else DurabilityPolicy.VOLATILE,
        )
        self._terms = terms
        self._subscription: Any = self._node.create_subscription(
            message_type(terms.type),
            terms.topic,
            self._receive,
            qos,
            callback_group=self._group(),
            raw=self._raw,
        )

    def _group(self) -> CallbackGroup | None:
        return None

    def _receive(self, message: Message) -> None:
        self.count += 1
        self._heard_s = time.monotonic()
        self._callback(message)


class _Detections(NamedTuple):
    header: Message
    detections: list[Message]


class DetectionsInput(Input):
    """rclpy takes five times as long over an array of detections as the bag reader, and every label waits."""

    _raw = True

    def __init__(self, node: Shell, topic: str, depth: int, callback: Callable[[Message], None]) -> None:
        typestore()  # It takes a while to load.
        super().__init__(node, topic, (DETECTIONS,), depth, callback)

    def _receive(self, message: bytes) -> None:
        try:
            array = deserialize(Topic(self.topic, DETECTIONS, "cdr"), message)
        except InputError:
            return
        header = encode.header(stamp_ns_of(array), array.header.frame_id)  # message_filters wants rclpy's.
        super()._receive(_Detections(header, array.detections))


class _Never(MutuallyExclusiveCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class PolledInput(Input):
    """For many small messages, none of them urgent. Waking the executor costs ten times as much as each."""

    age_ns = 0
    """How long the message in hand has waited to be polled."""

    def poll(self) -> None:
        subscription = self._subscription
        for _ in range(self._depth):
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, False)
            if taken is None:
                return
            message, info = taken
            self.age_ns = time.time_ns() - (info["received_timestamp"] or time.time_ns())
            self._receive(message)

    def _group(self) -> CallbackGroup:
        return _Never()
