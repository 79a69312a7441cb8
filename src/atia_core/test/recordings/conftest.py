"""A small made-up drive as a recording folder, and as messages that tests edit and store as bags."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from atia_core.errors import InputError
from atia_core.poses import BODY_FROM_OPTICAL, Pose
from atia_core.recordings import RecordingSettings, open_recording
from atia_core.recordings.convert import convert_recording
from atia_core.recordings.message_types import typestore
from atia_core.recordings.recording import Recording
from atia_core.records import Frame, Range
from atia_core.rig import Rig

CAMERA_YAML = """\
image_width: 160
image_height: 120
camera_name: front
camera_matrix: {rows: 3, cols: 3, data: [150, 0, 80, 0, 152, 60, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 0.01, 0, 0, 0]}
fps: 5
height_m: 1.5
"""


class Drive:
    """12 frames at 5 Hz, along x at 2 m/s, turning left at 0.1 rad/s. Frame n has brightness 20n."""

    def __init__(self, path):
        self.path = path
        path.mkdir()
        (path / "camera.yaml").write_text(CAMERA_YAML)
        self.film()
        self.poses((t / 10, self.body(t / 10) @ BODY_FROM_OPTICAL) for t in range(23))
        self.table("anchors.csv", "anchor,frame,x,y,z", ["pole,world,10,4,3", "roof,camera,0.5,-0.25,-1"])
        ranges = [
            f"{t / 20 - 0.48:.2f},{('pole', 'roof')[t % 2]},tag{t % 3},{5 + t / 8},{-50 - t},{t % 2 or ''}"
            for t in range(64)
        ]
        self.table("ranges.csv", "t,anchor,device,range_m,rssi_dbm,std_m", ranges)
        boxes = [f"{n},Person,{10.1 + n},20.2,{30.3 + n},80.7,0.9" for n in range(11) if n != 4]
        boxes.append("2,car,90,50,150,90,0.95")
        self.table("detections.csv", "frame,class,left,top,right,bottom,score", boxes)

    @staticmethod
    def body(t_s):
        return Pose.from_rpy((2 * t_s, 0.0, 4.5), 0, math.radians(5), 0.1 * t_s)

    def film(self, name="video.mp4", size=(160, 120), count=12, codec="mp4v"):
        for old in self.path.glob("video.*"):
            old.unlink()
        writer = cv2.VideoWriter(str(self.path / name), cv2.VideoWriter.fourcc(*codec), 5, size)
        for n in range(count):
            writer.write(np.full((size[1], size[0], 3), 20 * n % 240, np.uint8))
        writer.release()

    def poses(self, timed):
        lines = [",".join(map(repr, (t_s, *pose.xyz, *pose.xyzw))) for t_s, pose in timed]
        self.table("poses.csv", "t,x,y,z,qx,qy,qz,qw", lines)

    def table(self, name, header, lines):
        (self.path / name).write_text("\n".join([header, *lines]) + "\n")

    def edit(self, name, change):
        """`change` takes the lines under the header and returns new ones."""
        header, *lines = (self.path / name).read_text().splitlines()
        self.table(name, header, change(lines))

    def replace(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        (self.path / name).write_text(text.replace(old, new))

    def scale(self, name, column, factor, shift=0):
        def scaled(line):
            cells = line.split(",")
            cells[column] = str(round(float(cells[column]) * factor + shift, 6))
            return ",".join(cells)

        self.edit(name, lambda lines: map(scaled, lines))


@dataclass
class Played:
    recording: Recording
    records: list
    problems: Counter

    @property
    def frames(self):
        return [record for record in self.records if isinstance(record, Frame)]

    @property
    def ranges(self):
        return [record for record in self.records if isinstance(record, Range)]

    def facts(self):
        """All that the engine is told, but for the pixels and the identity, rounded far below any effect."""

        def facts(record):
            if isinstance(record, Range):
                return record._replace(anchor_xyz=tuple(np.round(record.anchor_xyz, 9)))
            boxes = record.detections
            return (
                *(record.camera, record.index, record.stamp_ns, record.t_s, record.lens, record.height_m),
                record.world_from_camera.round(9).tolist(),
                record.picture is None,
                None if boxes is None else (boxes.xyxy.tolist(), boxes.scores.tolist(), boxes.names.tolist()),
            )

        return [facts(record) for record in self.records]


@dataclass
class Logged:
    topic: str
    log_ns: int
    message: object
    """Or bytes, which are stored as they are."""
    type: str


class Tape(list):
    """Messages, stored by other people's writers."""

    types = typestore()

    def on(self, topic):
        return [logged for logged in self if logged.topic.endswith(topic)]

    def drop(self, unwanted):
        unwanted = {id(logged) for logged in unwanted}
        self[:] = [logged for logged in self if id(logged) not in unwanted]

    def make(self, type_name, *fields):
        return self.types.types[type_name.replace("/", "/msg/")](*fields)

    def serialized(self):
        for it in sorted(self, key=lambda logged: logged.log_ns):
            is_raw = isinstance(it.message, bytes)
            yield it, it.message if is_raw else bytes(self.types.serialize_cdr(it.message, it.type))

    def rosbag2(self, path, storage="MCAP", compression="NONE"):
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        with writer:
            kinds = {it.topic: it.type for it in self}.items()
            ids = {topic: writer.add_connection(topic, kind, typestore=self.types) for topic, kind in kinds}
            for it, data in self.serialized():
                writer.write(ids[it.topic], it.log_ns, data)
        return path

    def mcap(self, path, compression="NONE", **options):
        with path.open("wb") as file:
            writer = McapWriter(file, chunk_size=4096, compression=CompressionType[compression], **options)
            writer.start("ros2")
            ids = {}
            for it, data in self.serialized():
                if it.topic not in ids:
                    schema = writer.register_schema(it.type, "ros2msg", b"")
                    ids[it.topic] = writer.register_channel(it.topic, "cdr", schema)
                writer.add_message(ids[it.topic], it.log_ns, data, it.log_ns)
            writer.finish()
        return path

    def rosbag1(self, path, compression=None):
        """Without its detections, whose layout in ROS 1 is another."""
        types = typestore(Stores.ROS1_NOETIC)
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 4096
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        with writer:
            ids = {}
            for it, data in self.serialized():
                if not it.type.startswith("vision"):
                    if it.topic not in ids:
                        ids[it.topic] = writer.add_connection(it.topic, it.type, typestore=types)
                    writer.write(ids[it.topic], it.log_ns, self.types.cdr_to_ros1(data, it.type))
        return path

    @staticmethod
    def store_with(definitions, base):
        store = get_typestore(base)
        for name, fields in definitions.items():
            store.register(get_types_from_msg(fields.replace("; ", "\n"), f"vision_msgs/msg/{name}"))
        return store


@pytest.fixture
def drive(tmp_path):
    return Drive(tmp_path / "drive")


@pytest.fixture(scope="session")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    with open_recording(Drive(folder / "drive").path) as recording:
        convert_recording(recording, folder / "bag", conceal=str)
    return folder / "bag"


@pytest.fixture
def tape(converted):
    with rosbag2.Reader(converted) as reader:
        return Tape(
            Logged(on.topic, log_ns, Tape.types.deserialize_cdr(bytes(data), on.msgtype), on.msgtype)
            for on, log_ns, data in reader.messages()
        )


@pytest.fixture
def play(tmp_path):
    def play(what, from_index=0, rig=None, **settings):
        if isinstance(what, Tape):
            what = what.mcap(tmp_path / "tape.mcap")
        path = what if isinstance(what, Path) else what.path
        with open_recording(path, RecordingSettings(**settings), Rig(**rig) if rig else None) as recording:
            return Played(recording, list(recording.stream(from_index)), recording.problems)

    return play


@pytest.fixture
def refusal(play):
    def refusal(*arguments, **settings):
        with pytest.raises(InputError) as error:
            play(*arguments, **settings)
        return str(error.value)

    return refusal
