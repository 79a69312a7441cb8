"""Loads the launched nodes as a busy vehicle would, and measures latency, loss and memory.

    python benchmarks/live.py --seconds 1200

It needs a sourced ROS 2 with Atia built, and psutil. It plays the vehicle: a camera, a detector, odometry
and radios. The images are the sample's, enlarged. The people, their boxes and their ranges are simulated.
"""

import argparse
import os
import signal
import struct
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from threading import Thread

import cv2
import numpy as np
import psutil
import rclpy
from crowd import CAMERA, PLACES, Crowd, body_at, lens_of
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.serialization import deserialize_message, serialize_message

from atia import SAMPLE
from atia_core.nodes.messages import encode, message_type
from atia_core.picture import Picture
from atia_core.recordings import open_recording
from atia_labeler.dataset.reader import open_dataset

PROFILE = Path(__file__).parents[1] / "launch" / "fastdds.xml"
ANCHORS = 3


class Vehicle:
    def __init__(self, options: argparse.Namespace) -> None:
        self.sent_s: dict[int, tuple[float, float]] = {}
        """By stamp: when publishing an image began, and when its last part had been handed to DDS."""
        self.answered_s: dict[int, tuple[float, float]] = {}
        """When its labels were published, by DDS's own stamp, and when they were in hand here."""
        self.named: list[int] = []
        self._options, self.node = options, rclpy.create_node("vehicle")
        self._lens = lens_of(*options.size)
        self._crowd = Crowd(options.devices, self._lens, ANCHORS, options.ranges_hz)
        self._image_type = "sensor_msgs/CompressedImage" if options.jpeg else "sensor_msgs/Image"
        topics = {
            "images": (self._image_type, "camera/image_raw" + "/compressed" * options.jpeg),
            "info": ("sensor_msgs/CameraInfo", "camera/camera_info"),
            "detections": ("vision_msgs/Detection2DArray", "camera/detections"),
            "ranges": ("atia_msgs/Range", "ranges"),
            "tf": ("tf2_msgs/TFMessage", "/tf"),
        }
        self._out = {
            name: self.node.create_publisher(message_type(kind), topic, 100 if name == "ranges" else 10)
            for name, (kind, topic) in topics.items()
        }
        self._subscribe("atia_msgs/LabelArray", "atia/camera/labels", self._on_labels)
        if options.everything:
            self._subscribe("vision_msgs/Detection2DArray", "atia/camera/detections_2d")
            self._subscribe("vision_msgs/Detection3DArray", "atia/camera/detections_3d")
            self._subscribe("visualization_msgs/MarkerArray", "atia/markers")
            self._subscribe("sensor_msgs/Image", "atia/camera/image")

    def is_heard(self) -> bool:
        listening = all(publisher.get_subscription_count() for publisher in self._out.values())
        return listening and bool(self.node.count_subscribers("/atia/final_frames"))

    def listen(self) -> None:
        executor = SingleThreadedExecutor()
        executor.add_node(self.node)
        with suppress(ExternalShutdownException):
            executor.spin()

    def drive(self) -> None:
        """All of a frame's messages are ready before its image leaves, so making them is not timed."""
        options, images = self._options, cycle(self._images())
        start_s, start_ns = time.monotonic() + 0.1, time.time_ns() + 10**8
        for index in range(round(options.seconds * options.fps)):
            t_s = index / options.fps
            stamp_ns, body = start_ns + round(t_s * 1e9), body_at(t_s)
            header, image = encode.header(stamp_ns, "camera_optical"), next(images)
            for reading in self._crowd.ranges(t_s, stamp_ns - 10**7):
                self._out["ranges"].publish(encode.range(reading, reading.anchor))
            image = b"".join(
                [image[:4], struct.pack("<iI", *divmod(stamp_ns, 10**9)), memoryview(image)[12:]]
            )
            messages = {
                "tf": serialize_message(encode.transforms(stamp_ns, [("odom", "base_link", body)])),
                "info": serialize_message(encode.camera_info(header, self._lens)),
                "images": image,
                "detections": serialize_message(encode.detections(header, self._crowd.boxes(t_s))),
            }
            time.sleep(max(start_s + t_s - time.monotonic(), 0))
            for name, message in messages.items():
                before_s = time.time()
                self._out[name].publish(message)
                if name == "images":
                    self.sent_s[stamp_ns] = before_s, time.time()
            time.sleep(max(start_s + t_s + 0.5 / options.fps - time.monotonic(), 0))

    def _images(self) -> list[bytes]:
        with open_recording(SAMPLE) as recording:
            pictures = [frame.picture for frame in islice(recording.frames(), 30) if frame.picture]
        header = encode.header(0, "camera_optical")
        enlarged = [cv2.resize(picture.pixels(), self._options.size) for picture in pictures]
        return [
            serialize_message(
                encode.jpeg(header, Picture(pixels=it)) if self._options.jpeg else encode.image(header, it)
            )
            for it in enlarged
        ]

    def _subscribe(self, kind: str, topic: str, callback=lambda data: None) -> None:
        self.node.create_subscription(message_type(kind), topic, callback, 10, raw=True)

    def _on_labels(self, data: bytes, info: dict[str, int]) -> None:
        sec, nanosec = struct.unpack_from("<iI", data, 4)
        self.answered_s[sec * 10**9 + nanosec] = info["source_timestamp"] / 1e9, time.time()
        if len(self.answered_s) % 30 == 0:
            labels = deserialize_message(data, message_type("atia_msgs/LabelArray")).labels
            self.named.append(sum(bool(label.devices) for label in labels))


def watch(launch: psutil.Process, usage: dict[str, list[tuple[float, float]]]) -> None:
    """Each process's own memory in MB, and its CPU seconds, every 10 s."""
    with suppress(psutil.Error):
        while True:
            time.sleep(10)
            for child in launch.children(recursive=True):
                command = " ".join(child.cmdline())
                name = "hindsight" if "spawn_main" in command else child.name()
                if name in ("fusion", "hindsight", "labeler"):
                    memory = child.memory_info()
                    usage[name].append(((memory.rss - memory.shared) / 1e6, sum(child.cpu_times()[:2])))


def run(options: argparse.Namespace, folder: Path) -> None:
    vehicle_anchors = islice(PLACES.items(), ANCHORS)
    rig = f"cameras: {{camera: {{parent: base_link, xyz: {list(CAMERA.xyz)}, "
    rig += f"optical_xyzw: {list(CAMERA.xyzw)}, height_m: {CAMERA.xyz[2]}}}}}\nanchors:\n"
    rig += "".join(f"  {name}: {{parent: base_link, xyz: {list(xyz)}}}\n" for name, xyz in vehicle_anchors)
    (folder / "rig.yaml").write_text(rig)
    arguments = [f"rig:={folder}/rig.yaml", f"dataset:={folder}/dataset", "detections:=camera/detections"]
    arguments += ["camera:=false", "ranging:=false", "rviz:=false", f"lag:={options.lag}"]
    launch = subprocess.Popen(
        ["ros2", "launch", "atia", "bringup.launch.py", *arguments], start_new_session=True
    )
    usage: dict[str, list[tuple[float, float]]] = defaultdict(list)
    try:
        vehicle = Vehicle(options)
        while not vehicle.is_heard():
            if launch.poll() is not None:
                raise SystemExit("The launch has failed.")
            time.sleep(0.2)
        time.sleep(2)
        Thread(target=vehicle.listen).start()
        Thread(target=watch, args=(psutil.Process(launch.pid), usage), daemon=True).start()
        vehicle.drive()
        time.sleep(1)
    finally:
        stopped_s = time.monotonic()
        os.killpg(launch.pid, signal.SIGINT)
        launch.wait()

    with open_dataset(folder / "dataset") as dataset:
        stored = sum(dataset.span(run).frames for run in dataset.runs())
    print(f"\nFrames: {len(vehicle.sent_s)} sent, {len(vehicle.answered_s)} labelled, {stored} stored")
    times_s = [
        (*vehicle.sent_s[stamp_ns], *answered_s) for stamp_ns, answered_s in vehicle.answered_s.items()
    ]
    began_s, arrived_s, published_s, received_s = np.array(times_s).T
    spans_s = {"Arrival to published": published_s - arrived_s, "Round trip": received_s - began_s}
    for span, lengths_s in spans_s.items():
        median, p95, p99, most = 1000 * np.percentile(lengths_s, [50, 95, 99, 100])
        print(f"{span} (ms): median {median:.1f}, 95% {p95:.1f}, 99% {p99:.1f}, most {most:.0f}")
    print(f"Named in early labels: {np.mean(vehicle.named):.1f} of {options.devices} on average")
    print(f"Ctrl-C took {time.monotonic() - stopped_s:.1f} s")
    for name, samples in usage.items():
        megabytes, cpu_s = np.array(samples).T
        tenths = " ".join(f"{part.max():.0f}" for part in np.array_split(megabytes, min(len(megabytes), 10)))
        print(f"{name}: {np.ptp(cpu_s) / max(len(cpu_s) - 1, 1) / 10:.2f} cores; peak MB over time: {tenths}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 720))
    parser.add_argument("--fps", type=float, default=30)
    parser.add_argument("--devices", type=int, default=20)
    parser.add_argument("--ranges-hz", type=float, default=3, help="from each anchor to each device")
    parser.add_argument("--lag", type=float, default=15)
    parser.add_argument("--jpeg", action="store_true", help="send compressed images")
    parser.add_argument("--everything", action="store_true", help="subscribe to every output")
    options = parser.parse_args()
    os.environ.setdefault(
        "FASTRTPS_DEFAULT_PROFILES_FILE", str(PROFILE)
    )  # Only a publisher's own profile helps.
    rclpy.init()
    try:
        with tempfile.TemporaryDirectory() as folder:
            run(options, Path(folder))
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
