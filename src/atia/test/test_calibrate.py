"""`atia calibrate` on drawn walks: exact geometry, noisy boxes, and ranges that err like real phones'."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from math import dist, radians
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from rosbags.rosbag2 import Reader

from atia_core.lens import Lens
from atia_core.poses import BODY_FROM_OPTICAL, Pose
from atia_core.recordings import open_recording
from atia_core.recordings.bag_writer import BagWriter
from atia_core.rig import load_rig
from atia_core.simulation import FIELD, SimulatedRadio

LENS = Lens(960, 540, 700, 700, 480, 270)
FPS = 5
BODY = [  # Legs, trunk and head.
    np.array(list(product((-deep_m, deep_m), (-wide_m, wide_m), heights_m)))
    for deep_m, wide_m, heights_m in [
        (0.17, 0.18, (0, 0.85)),
        (0.15, 0.26, (0.85, 1.45)),
        (0.1, 0.1, (1.45, 1.74)),
    ]
]
ADDRESS = "02:00:00:00:07:01"


def roam(t_s):
    return 16 + 7 * np.sin(t_s / 6.1) + np.sin(t_s / 1.9), 5.5 * np.sin(t_s / 4.3 + 1)


def pace_across(t_s):
    return 15, 5 * np.sin(t_s / 4) + np.sin(t_s / 1.7)


@dataclass
class Walk:
    """The camera looks along x. A vehicle drives that way, and its anchors are given from its wheels."""

    folder: Path
    path: Callable = roam
    seconds: float = 70
    height_m: float = 5
    pitch_deg: float = 15
    roll_deg: float = 2
    speed_mps: float = 0
    anchors: dict = field(
        default_factory=lambda: {"pole": (0, 0, 3), "fence": (14, 9, 2.5), "shed": (24, -8, 3)}
    )
    offsets_m: dict = field(default_factory=dict)
    late_s: float = 0.7
    ranges_hz: float = 3
    tag_path: Callable | None = None
    seed: int = 0

    def pose(self, t_s):
        tilt = radians(self.roll_deg), radians(self.pitch_deg)
        return Pose.from_rpy((self.speed_mps * t_s, 0, self.height_m), *tilt, 0) @ BODY_FROM_OPTICAL

    def pixels(self, corners, xy, t_s):
        pose = self.pose(t_s).matrix()
        return LENS.project((corners + np.array([*xy, 0]) - pose[:3, 3]) @ pose[:3, :3])

    def box(self, xy, t_s):
        pixels = self.pixels(np.vstack(BODY), xy, t_s)
        return np.concatenate([pixels.min(0), pixels.max(0)])

    def table(self, name, header, rows):
        with (self.folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([header.split(","), *rows])

    def write(self, *, posed=False, anchored=False, filmed=False):
        self.folder.mkdir(exist_ok=True)
        camera = {"image_width": 960, "image_height": 540, "fps": FPS, "camera_name": "gate"}
        camera |= {"camera_matrix": {"data": LENS.matrix.ravel().tolist()}} | (
            {"height_m": self.height_m} if posed else {}
        )
        (self.folder / "camera.yaml").write_text(yaml.safe_dump(camera))
        times_s, random = np.arange(0, self.seconds, 1 / FPS), np.random.default_rng(self.seed)
        boxes = [self.box(self.path(t_s), t_s) for t_s in times_s]
        if filmed:
            self.film(times_s)
        else:
            rows = [(n, "person", *box + random.normal(0, 1, 4), 0.95) for n, box in enumerate(boxes)]
            self.table("detections.csv", "frame,class,left,top,right,bottom,score", rows)
        if posed:
            poses = [(t_s, *self.pose(t_s).xyz, *self.pose(t_s).xyzw) for t_s in times_s]
            self.table("poses.csv", "t,x,y,z,qx,qy,qz,qw", poses)
        if anchored:
            frame, pose = ("camera", self.pose(0).inverse()) if self.speed_mps else ("world", Pose())
            self.table(
                "anchors.csv",
                "anchor,frame,x,y,z",
                [(n, frame, *pose.apply(xyz)) for n, xyz in self.anchors.items()],
            )
        self.table("ranges.csv", "t,anchor,device,range_m", self.ranges())
        return self.folder

    def ranges(self):
        radio = SimulatedRadio(FIELD, self.seed)
        for t_s, (name, (x, y, z)) in product(
            np.arange(0, self.seconds, 1 / self.ranges_hz), self.anchors.items()
        ):
            tag_xyz = (*(self.tag_path or self.path)(t_s), 1)
            if reading := radio.measure(
                round(t_s * 1e9), name, (x + self.speed_mps * t_s, y, z), "ann", tag_xyz
            ):
                yield t_s + self.late_s, name, "ann", reading.range_m + self.offsets_m.get(name, 0)

    def film(self, times_s):
        noise = np.random.default_rng(0).integers(110, 200, (27, 48, 3), np.uint8)
        ground = cv2.resize(noise, (960, 540))
        video = cv2.VideoWriter(
            str(self.folder / "video.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), FPS, (960, 540)
        )
        for t_s in times_s:
            image = ground.copy()
            for block in BODY:
                outline = cv2.convexHull(self.pixels(block, self.path(t_s), t_s).round().astype(np.int32))
                cv2.fillConvexPoly(image, outline, (70, 40, 30))
            video.write(image)
        video.release()


@pytest.fixture
def walk(tmp_path):
    return Walk(tmp_path / "walk")


@pytest.fixture
def calibrate(atia, tmp_path):
    """Gives the exit status, what was printed, and the rig."""

    def run(recording, *options):
        out = tmp_path / "rig.yaml"
        status, printed = atia("calibrate", recording, "--out", out, *options)
        return status, " ".join(printed.split()), load_rig(out) if out.exists() else None

    return run


def assert_placed(rig, walk, within_m=2.0):
    for name, xyz in walk.anchors.items():
        assert dist(rig.anchors[name].xyz[:2], xyz[:2]) < within_m, name


def named_share(atia, recording, rig, out):
    assert atia("label", recording, "--rig", rig, "--out", out)[0] == 0
    with (out / "labels.csv").open(encoding="utf-8-sig") as file:
        return np.mean([row["device"] == "ann" for row in csv.DictReader(file)])


def test_a_pole_is_calibrated_with_nothing_measured(atia, calibrate, walk, tmp_path):
    status, printed, rig = calibrate(walk.write())
    assert status == 0, printed
    camera = rig.cameras["gate"]
    assert camera.height_m == camera.xyz[2] == pytest.approx(5, abs=0.3)
    assert camera.rpy_deg[:2] == pytest.approx((2, 15), abs=1)
    assert rig.clock.offset_s == pytest.approx(-0.7, abs=3 * rig.clock.offset_std_s)
    assert rig.clock.offset_std_s < 0.15
    assert_placed(rig, walk)
    assert cv2.imread(str(tmp_path / "rig.png")).std() > 10
    assert named_share(atia, walk.folder, tmp_path / "rig.yaml", tmp_path / "dataset") > 0.9


def test_a_video_needs_no_detector(calibrate, walk):
    status, printed, rig = calibrate(walk.write(filmed=True))
    assert status == 0, printed
    assert rig.cameras["gate"].rpy_deg[1] == pytest.approx(15, abs=1.5)
    assert_placed(rig, walk, within_m=3)


def test_offsets_of_25_m_are_not_taken_for_distance(calibrate, walk):
    walk.offsets_m = dict.fromkeys(walk.anchors, 25)
    walk.write(posed=True)
    walk.table("anchors.csv", "anchor,frame,x,y,z", [(name, "world", "", "", "") for name in walk.anchors])
    _, _, rig = calibrate(walk.folder)
    for name, anchor in rig.anchors.items():
        assert anchor.offset_m == pytest.approx(26.5, abs=max(3 * anchor.offset_std_m, 2)), name
    assert dist(rig.anchors["fence"].xyz[:2], (14, 9)) < 2


def test_what_was_measured_is_kept_unless_the_walk_contradicts_it(calibrate, walk, tmp_path):
    (tmp_path / "old.yaml").write_text(
        "cameras: {gate: {parent: world, xyz: [0, 0, 3.5], rpy_deg: [0, 25, 0], height_m: 3.5}}\n"
        "anchors: {fence: {parent: world, xyz: [20, 14, 2.5]}, spare: {parent: world, xyz: [1, 2, 3]}}"
    )
    _, printed, rig = calibrate(walk.write(posed=True, anchored=True), "--rig", tmp_path / "old.yaml")
    assert rig.cameras["gate"].xyz == pytest.approx((0, 0, 5), abs=0.4)
    assert rig.cameras["gate"].rpy_deg[1] == pytest.approx(15, abs=1)
    assert (rig.anchors["shed"].xyz, rig.anchors["spare"].xyz) == ((24, -8, 3), (1, 2, 3))
    assert_placed(rig, walk)
    assert "from where it was said to be" in printed


@pytest.mark.parametrize("as_bag", [False, True])
def test_a_vehicle_keeps_its_transforms(atia, calibrate, walk, tmp_path, as_bag):
    walk.height_m, walk.pitch_deg, walk.roll_deg, walk.speed_mps, walk.seconds = 1.5, 0, 0, 1.0, 50
    walk.path = lambda t_s: (roam(t_s)[0] + t_s, roam(t_s)[1] / 2)
    walk.anchors, walk.offsets_m = {"left": (0, 0.5, 1.6), "right": (0, -0.5, 1.6)}, {"left": 25}
    recording = walk.write(posed=True, anchored=True)
    if as_bag:
        atia("convert", recording, recording := tmp_path / "bag")
    status, printed, rig = calibrate(recording)
    assert status == 0, printed
    assert not rig.cameras
    assert [anchor.xyz for anchor in rig.anchors.values()] == [None, None]
    assert rig.offsets_m == pytest.approx({"left": 26.7, "right": 1.7}, abs=1.7)
    assert rig.clock.offset_s == pytest.approx(-0.7, abs=0.3)


def test_an_anchor_that_a_vehicle_does_not_place_rides_with_its_camera(calibrate, walk):
    walk.height_m, walk.pitch_deg, walk.speed_mps, walk.anchors = 1.5, 0, 1.0, {"roof": (-0.3, 0.4, 1.7)}
    walk.path = lambda t_s: (roam(t_s)[0] + t_s, roam(t_s)[1] / 2)
    _, _, rig = calibrate(walk.write(posed=True))
    assert rig.anchors["roof"].parent == "gate"
    assert dist(rig.anchors["roof"].xyz, (-0.4, -0.2, -0.3)) < 1.5


def test_a_bag_without_any_transform_gets_a_world_of_its_own(atia, calibrate, walk, tmp_path):
    atia("convert", walk.write(posed=True, anchored=True), tmp_path / "placed")
    with Reader(tmp_path / "placed") as reader, BagWriter(tmp_path / "bare") as writer:
        for connection, log_ns, data in reader.messages():
            if not connection.topic.startswith("/tf"):
                writer.serialized(connection.topic, connection.msgtype, log_ns, data)
    status, printed, rig = calibrate(tmp_path / "bare")
    assert status == 0, printed
    assert_placed(rig, walk)
    assert named_share(atia, tmp_path / "bare", tmp_path / "rig.yaml", tmp_path / "dataset") > 0.9


def test_a_walk_along_one_line_gets_directions_and_no_guess(calibrate, walk):
    walk.path = pace_across
    status, printed, rig = calibrate(walk.write(posed=True))
    assert status == 1
    assert "nearer to the camera" in printed or "farther from the camera" in printed
    assert not rig or "shed" not in rig.anchors


@pytest.mark.parametrize(
    ("changes", "posed", "advice"),
    [
        ({"path": pace_across}, False, "towards the camera and away from it"),
        ({"path": lambda t_s: (15, 0)}, True, "of the picture"),
        (
            {"tag_path": lambda t_s: (-20 + 6 * np.sin(t_s / 5.3), 7 * np.cos(t_s / 7.7))},
            True,
            "with a tag on you",
        ),
        ({"path": lambda t_s: (6.2, np.sin(t_s))}, False, "wholly in view"),
    ],
    ids=["no tilt", "standing", "somebody else's tag", "feet cut off"],
)
def test_a_walk_that_shows_nothing_writes_no_rig(calibrate, walk, changes, posed, advice):
    vars(walk).update(changes)
    status, printed, rig = calibrate(walk.write(posed=posed))
    assert (status, rig) == (1, None)
    assert advice in printed


def test_an_anchors_name_stays_text(calibrate, walk):
    name = "$\\frac$ [red]\x1b[2J: {a}"
    walk.anchors = {"fence": (14, 9, 2.5), name: (-6, -8, 3)}
    _, printed, rig = calibrate(walk.write(posed=True))
    assert name in rig.anchors
    assert "place of anchor $\\frac$ [red]?[2J: {a}" in printed


def test_too_many_anchors_are_refused(calibrate, walk):
    walk.seconds, walk.anchors = 2, {f"post{number}": (number, 9, 2) for number in range(33)}
    assert "has 33 anchors, and at most 32" in calibrate(walk.write())[1]


def first_range_s(recording, rig=None):
    with open_recording(recording, rig=rig) as opened:
        return (next(opened.ranges()).stamp_ns - opened.source.span_ns[0]) / 1e9


def test_a_log_that_was_started_by_hand_shifts_no_other_recording(calibrate, walk, tmp_path):
    walk.late_s = 12.3
    _, _, rig = calibrate(walk.write(posed=True, anchored=True))
    assert first_range_s(walk.folder, rig) == pytest.approx(0, abs=0.3)
    other = Walk(tmp_path / "other", seconds=5, late_s=0).write(posed=True)
    assert first_range_s(other, rig) == rig.clock_offset_s() == 0


def test_a_rigs_clock_offset_counts_once_in_a_converted_bag(atia, walk, tmp_path):
    walk.seconds, rig_file = 5, tmp_path / "clock.yaml"
    rig_file.write_text("clock: {offset_s: -0.7}")
    atia("convert", walk.write(posed=True, anchored=True), tmp_path / "bag", "--rig", rig_file)
    assert first_range_s(tmp_path / "bag", load_rig(rig_file)) == pytest.approx(0, abs=1e-6)


def test_a_second_walk_replaces_a_rig_and_loses_nothing(calibrate, walk, tmp_path):
    walk.anchors = {ADDRESS: (14, 9, 2.5), "shed": (24, -8, 3)}
    _, printed, first = calibrate(walk.write(posed=True))
    text = (tmp_path / "rig.yaml").read_text()
    assert ADDRESS not in text + printed
    walk.seed = 1
    _, _, second = calibrate(walk.write(posed=True), "--rig", tmp_path / "rig.yaml")
    assert (tmp_path / "rig.yaml.1").read_text() == text
    assert first.anchors.keys() == second.anchors.keys()
    assert first.anchors["shed"].xyz != second.anchors["shed"].xyz
    assert second.clock.offset_s == pytest.approx(-0.7, abs=0.3)


@pytest.mark.parametrize(("fence_xyz", "moved"), [((14, 9, 2.5), False), ((14, 15, 2.5), True)])
def test_labelling_reports_an_anchor_that_has_moved(atia, walk, tmp_path, fence_xyz, moved):
    (tmp_path / "rig.yaml").write_text(
        yaml.safe_dump({"anchors": {"fence": {"parent": "world", "xyz": list(fence_xyz), "offset_m": 1.7}}})
    )
    recording = walk.write(posed=True, anchored=True)
    _, printed = atia("label", recording, "--rig", tmp_path / "rig.yaml", "--out", tmp_path / "dataset")
    assert printed.count("seems to have moved") == printed.count("moved (fence;") == moved
