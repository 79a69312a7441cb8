"""The labeler node: final frames in, a dataset, training bags and models out. It never sees the camera."""

import os
import time
from collections.abc import Iterator

from atia_msgs.msg import FinalFrame, Run
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger

from atia_core.errors import InputError
from atia_core.health import Level, Status
from atia_core.nodes.messages import FINAL_FRAMES, FINAL_FRAMES_QOS, RUNS, RUNS_QOS
from atia_core.nodes.parameters import read_settings
from atia_core.nodes.shell import Shell, run
from atia_core.pseudonyms import Pseudonyms
from atia_core.registry import load_registry
from atia_core.ros_messages import Message, final_frame_of, run_notice_of
from atia_labeler.dataset.writer import check_key_is_outside
from atia_labeler.drift.roll_call import registered_in
from atia_labeler.learning.worker import Job
from atia_labeler.live.recorder import Recorder
from atia_labeler.nodes.learning import Learning
from atia_labeler.settings import LabelerNodeSettings

NICENESS = 5
DEPTH = 1000  # Frames that may wait for a slow disk.
SILENT_S = 3.0
NOTICE_S = 1.5  # Ctrl-C reaches fusion too, which says within this time that it is flushing.
FLUSH_S = 30.0  # The longest that it may then be silent.


class LabelerNode(Shell):
    def __init__(self) -> None:
        super().__init__("atia_labeler")
        self._settings = settings = read_settings(self, LabelerNodeSettings)
        check_key_is_outside(settings.key_file, settings.dataset)
        pseudonyms = Pseudonyms.load(settings.key_file)
        registered = registered_in(load_registry(settings.registry, pseudonyms))
        self._recorder = recorder = Recorder(settings, pseudonyms)
        if settings.replaying and recorder.halted:
            recorder.close()
            raise InputError(recorder.halted)
        self._learning = Learning(
            self, Job(dataset=settings.dataset, settings=settings, registered=registered)
        )
        self.create_subscription(
            Run, RUNS, lambda message: recorder.runs.note(run_notice_of(message)), RUNS_QOS
        )
        qos = QoSProfile(depth=DEPTH, durability=FINAL_FRAMES_QOS.durability)
        self._topic = self.create_subscription(FinalFrame, FINAL_FRAMES, self._on_frame, qos).topic_name
        self.create_service(Trigger, "atia/start_recording", self._start)
        self.create_service(Trigger, "atia/stop_recording", self._stop)
        self.every(0.5, recorder.keep_house)

    def statuses(self) -> Iterator[Status]:
        yield self._recorder.status()
        yield from self._learning.statuses()
        if not self.count_publishers(self._topic):
            yield Status("input", Level.ERROR, f"nothing publishes {self._topic}; start the fusion node")
        elif time.monotonic() - self._recorder.runs.heard_s > SILENT_S:
            cause = "they come one `lag` after the images that fusion labels"
            yield Status("input", Level.OK, f"waiting for final frames; {cause}")
        else:
            yield Status("input", Level.OK, "fusion is running")

    def close(self) -> None:
        self._learning.close()
        recorder, runs, stopped_s = self._recorder, self._recorder.runs, time.monotonic()
        self.spin_while(lambda: time.monotonic() - stopped_s < NOTICE_S)
        self.spin_while(
            lambda: (
                runs.winding_up
                and time.monotonic() - runs.heard_s
                < (FLUSH_S if self.count_publishers(self._topic) else SILENT_S)
            )
        )
        self.get_logger().info(recorder.close())
        if self._settings.replaying and (missed := recorder.missed.counts("frames were not stored")):
            raise InputError("\n".join(f"{count} {cause}" for cause, count in missed.items()))

    def _on_frame(self, message: Message) -> None:
        try:
            self._recorder.add(final := final_frame_of(message), message.previous_index)
        except InputError as error:
            self._recorder.missed.note(str(error))
        else:
            self._learning.add(final)

    def _start(self, request: Message, response: Message) -> Message:
        if self._recorder.halted:
            self._recorder.resume()
        self._set_switch(True)
        response.success, response.message = not self._recorder.halted, self._recorder.status().message
        return response

    def _stop(self, request: Message, response: Message) -> Message:
        self._set_switch(False)
        response.success, response.message = True, "Nothing that the cameras see from now on is stored."
        return response

    def _set_switch(self, on: bool) -> None:
        try:
            self._recorder.switch.set(on)
        except OSError as error:
            self.get_logger().warning(f"A restart would forget this: {error}")


def main() -> None:
    os.nice(NICENESS)
    run(LabelerNode)
