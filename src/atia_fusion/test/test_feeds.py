"""From messages to shots and ranges. The transforms come from the tree that bags are read into."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from atia_core.boxes import Boxes
from atia_core.errors import InputError
from atia_core.health import Setbacks
from atia_core.lens import Lens
from atia_core.poses import BODY_FROM_OPTICAL, Pose
from atia_core.pseudonyms import Pseudonyms
from atia_core.recordings.bag_writer import encode
from atia_core.recordings.settings import RecordingSettings
from atia_core.recordings.transforms import TransformTree
from atia_core.records import Range
from atia_core.rig import Rig
from atia_fusion.live import range_feed
from atia_fusion.live.camera_feed import CameraFeed
from atia_fusion.live.locator import Locator, NotYetError
from atia_fusion.settings import FusedCamera

S = 10**9
LENS = Lens(64, 48, 60, 60, 32, 24)
MOUNT = Pose((1, 0, 1.5)) @ BODY_FROM_OPTICAL
CONCEAL = Pseudonyms(bytes(32)).conceal


class Truck:
    """It drives along x at 1 m/s."""

    def __init__(self, tree):
        self.tree, self.shots, self.readings, self.skipped = tree, [], [], Setbacks()
        self.mapped_ns = 0
        tree.fix("optical", "base_link", MOUNT)

    def start(self, rig=None, **settings):
        self.settings, rig = RecordingSettings(**settings), Rig(**rig or {}).for_cameras(["front"])
        locator = Locator(self, self.settings, rig, rig.world_frame(None), CONCEAL)
        topics = FusedCamera().completed("front")
        self.feed = CameraFeed("front", topics, self.settings, locator, self.skipped, self.shots.append)
        self.ranges = range_feed.RangeFeed(
            self.settings, locator, CONCEAL, self.skipped, self.readings.append
        )
        self.calibrate(LENS)
        return self

    def calibrate(self, lens):
        self.feed.calibrate(encode.camera_info(encode.header(0, "optical"), lens))

    def drive(self, until_s):
        for t_s in (0, 1000):
            self.tree.add_sample("base_link", "odom", t_s * S, Pose((t_s, 0, 0)))
        self.odometry_until_ns = until_s * S
        self.feed.retry()

    def film(self, *times_s, size=(48, 64)):
        for t_s in times_s:
            image = encode.image(encode.header(round(t_s * S), "optical"), np.zeros((*size, 3), np.uint8))
            if ticket := self.feed.admit(image, 50 * S):
                self.feed.add(ticket)

    def hear(self, t_s, anchor):
        self.ranges.add(encode.range(Range(round(t_s * S), anchor, "tag", 5, (0, 0, 0)), anchor), 50 * S)
        self.ranges.place()

    def parents(self):
        return {child: link.parent for child, link in self.tree.links.items()}

    def lookup(self, target, source, stamp_ns):
        chain = self.tree.chain(target, source)
        if not chain or (chain.varies and stamp_ns > self.odometry_until_ns):
            raise NotYetError(f"no transform to {source}")
        return chain.at(stamp_ns)

    def latest(self, target, source):
        return self.mapped_ns, self.tree.chain(target, source).at(0)

    def is_static(self, target, source):
        return not self.tree.chain(target, source).varies


@pytest.fixture
def truck():
    with closing(sqlite3.connect(":memory:")) as database:
        yield Truck(TransformTree(database))


def test_a_frame_waits_for_the_pose_at_its_own_stamp(truck):
    truck.start().drive(2)
    truck.film(1.5, 2.5)
    assert len(truck.shots) == 1
    truck.drive(4)
    assert [shot.world_from_camera.xyz for shot in truck.shots] == [(2.5, 0, 1.5), (3.5, 0, 1.5)]


def test_a_vehicle_is_not_taken_for_a_pole_before_its_odometry_comes(truck):
    truck.start().film(1.5)
    assert "its tree ends at `base_link`" in truck.feed.obstacle
    truck.tree.fix("odom", "map", Pose((50, 0, 0)))
    truck.drive(2)
    (shot,) = truck.shots
    assert (shot.fixed, shot.arrival.world_frame, truck.feed.obstacle) == (False, "odom", None)


def test_the_height_comes_from_the_vehicles_own_ground_frame(truck):
    truck.tree.fix("other/base_footprint", "other/odom", Pose())
    truck.tree.fix("truck/base_footprint", "base_link", Pose((0, 0, -0.25)))
    truck.start().drive(2)
    truck.film(1.5)
    assert truck.shots[0].height_m == 1.75


def test_the_rig_overrides_tf(truck):
    cameras = {"any": {"parent": "base_link", "xyz": (0, 0, 2), "rpy_deg": (0, 0, 0), "height_m": 2.25}}
    anchors = {"AA-BB-CC-00-11-22": {"parent": "camera", "xyz": (1, 0, 0)}}
    truck.start({"cameras": cameras, "anchors": anchors}).drive(2)
    truck.hear(1.25, "aa:bb:cc:00:11:22")
    truck.film(1.5)
    truck.ranges.place()
    assert (truck.shots[0].world_from_camera.xyz, truck.shots[0].height_m) == ((1.5, 0, 2), 2.25)
    assert truck.readings[0].anchor_xyz == pytest.approx((1.25, -1, 2))


def test_an_anchor_without_a_place_holds_up_no_other_and_is_reported_by_its_pseudonym(truck, monkeypatch):
    truck.tree.fix("roof", "base_link", Pose((0, 0, 2)))
    truck.start().drive(2)
    truck.film(1.5)
    truck.hear(1.5, "aa:bb:cc:00:11:22")
    truck.hear(1.5, "roof")
    assert [reading.anchor for reading in truck.readings] == ["roof"]
    monkeypatch.setattr(range_feed, "PATIENCE_S", 0)
    truck.ranges.place()
    assert truck.skipped.latest(60).startswith("no transform to anon-")


@pytest.mark.parametrize(
    ("later_s", "indices"), [(10.1, [0, 1]), (9.9, [0, 1]), (10, [0]), (2, [0, 0]), (900, [0, 0])]
)
def test_only_a_jump_of_the_clock_starts_another_recording(truck, later_s, indices):
    truck.start().drive(1000)
    truck.film(10, later_s)
    assert [shot.index for shot in truck.shots] == indices
    assert len({shot.recording for shot in truck.shots}) == indices.count(0)


def test_an_unstamped_image_is_timed_by_its_arrival(truck):
    truck.start().drive(100)
    truck.film(0)
    assert truck.shots[0].stamp_ns == 50 * S


def test_an_image_finds_its_calibration_while_the_resolution_changes(truck):
    truck.start().drive(2)
    wide = Lens(96, 48, 70, 70, 48, 24)
    truck.calibrate(wide)
    truck.film(1.1)
    truck.film(1.2, size=(48, 96))
    truck.film(1.3, size=(24, 48))
    old, new, scaled = (shot.decode(truck.settings).lens for shot in truck.shots)
    assert (old, new, scaled.fx) == (LENS, wide, 35)


@pytest.mark.parametrize(
    ("box", "score", "cause"), [((0.1, 0.1, 0.5, 0.9), 1, "fractions"), ((1, 1, 9, 9), 87, "above 1")]
)
def test_detections_in_other_units_are_refused(truck, box, score, cause):
    truck.start().drive(2)
    header = encode.header(S, "optical")
    ticket = truck.feed.admit(encode.image(header, np.zeros((48, 64, 3), np.uint8)), S)
    truck.feed.add(
        ticket, encode.detections(header, Boxes(np.array([box]), np.array([score]), np.array(["car"])))
    )
    with pytest.raises(InputError, match=cause):
        truck.shots[0].decode(truck.settings)


def test_a_frame_never_waits_for_the_map_and_has_none_once_that_is_stale(truck):
    truck.tree.fix("odom", "map", Pose((100, 0, 0)))
    truck.start().drive(9)
    truck.mapped_ns = 1 * S
    truck.film(1, 2.5, 3.5)
    assert [shot.map_from_world and shot.map_from_world.xyz[0] for shot in truck.shots] == [100, 100, None]


def test_devices_past_the_limit_are_left_out_and_the_radios_distrusted_until_that_is_over(truck):
    truck.tree.fix("left", "base_link", Pose())
    truck.start().drive(1000)
    truck.film(1)

    def hear(t_s, devices):
        for number in range(devices):
            truck.ranges.add(
                encode.range(Range(t_s * S, "left", f"tag{number}", 5, (0, 0, 0)), "left"), t_s * S
            )
        truck.ranges.place()
        return truck.ranges.trouble([])

    assert hear(1, 1000) is None
    assert "over 1,000 devices" in hear(2, 1500)
    assert len(truck.readings) == 2000
    assert hear(31, 5) and hear(61, 5) is None
