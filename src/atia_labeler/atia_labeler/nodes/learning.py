"""The labeler node's part in the loop: drift out, the model in service out, and three services."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from atia_msgs.msg import Drift
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger

from atia_core.errors import InputError
from atia_core.health import Status
from atia_core.nodes.messages import LATEST_QOS, MODEL, MOVING, encode
from atia_core.nodes.shell import Shell
from atia_core.records import FinalFrame
from atia_core.ros_messages import Message
from atia_labeler.drift.monitor import DriftMonitor
from atia_labeler.learning.loop import Loop
from atia_labeler.learning.worker import Job


class Learning:
    def __init__(self, node: Shell, job: Job) -> None:
        self._monitor, self._loop = DriftMonitor(job.registered), Loop(job)
        self._drift = node.create_publisher(Drift, "atia/drift", 10)
        self._model = node.create_publisher(String, MODEL, LATEST_QOS)
        self._published: str | None = None
        node.create_subscription(Bool, MOVING, self._on_moving, LATEST_QOS)
        loop = self._loop
        for name, action in {
            "train": loop.request,
            "promote": loop.promote,
            "roll_back": loop.roll_back,
        }.items():
            node.create_service(Trigger, f"atia/{name}", partial(self._serve, action))
        self._timer = node.every(0.5, self._keep_house)

    def add(self, final: FinalFrame) -> None:
        if not (watch := self._monitor.add(final)):
            return
        ratios = (
            [now / max(usual, 1e-6) for now, usual in zip(*looks, strict=True)]
            if (looks := watch.looks)
            else None
        )
        message = Drift(
            header=encode.frame_header(final.frame),
            camera=final.frame.camera,
            alarm=watch.alarm,
            expected=watch.expected,
        )
        message.recall, message.usual_recall = (
            math.nan if it is None else it for it in (watch.recall, watch.usual_recall)
        )
        message.brightness, message.contrast, message.sharpness = ratios or [math.nan] * 3
        self._drift.publish(message)

    def statuses(self) -> Iterator[Status]:
        yield self._loop.status()
        yield from self._monitor.statuses()

    def close(self) -> None:
        self._timer.cancel()
        self._loop.close()

    def _on_moving(self, message: Message) -> None:
        self._loop.moving = message.data

    def _keep_house(self) -> None:
        self._loop.drifting = self._monitor.alarm
        self._loop.keep_house()
        # Until the store could be read, fusion is best left with what it has.
        if self._loop.informed and (weights := str(self._loop.weights or "")) != self._published:
            self._model.publish(String(data=weights))
            self._published = weights

    def _serve(self, action: Callable[[], str], request: Message, response: Message) -> Message:
        try:
            response.success, response.message = True, action()
        except (InputError, OSError) as error:
            response.success, response.message = False, str(error)
        return response
