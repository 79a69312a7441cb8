"""The motion proposer on drawn scenes, whose true boxes are exact. The sample tests it on real video."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from atia_core.boxes import iou
from atia_core.classes import BUILT_IN_CLASSES, ObjectClass
from atia_core.errors import InputError
from atia_core.lens import Lens
from atia_core.picture import Picture
from atia_core.records import Frame
from atia_core.registry import Registry
from atia_fusion.proposers.motion import MotionProposer

LENS = Lens(384, 288, 500, 500, 192, 144)
WAREHOUSE = Registry(
    BUILT_IN_CLASSES
    | {
        "forklift": ObjectClass(height_m=2.2, width_m=1.2, length_m=2.4),
        "robot": ObjectClass(height_m=0.5, width_m=0.6, length_m=0.8),
    }
)
BLOCKS = {  # Each is its centre ahead and to the left, its length and width, its bottom and top.
    "person": [
        (0.12, 0.1, 0.16, 0.16, 0, 0.85),
        (-0.12, -0.1, 0.16, 0.16, 0, 0.85),
        (0, 0, 0.3, 0.52, 0.85, 1.5),
        (0, 0, 0.2, 0.18, 1.5, 1.75),
    ],
    "cyclist": [(0, 0, 1.75, 0.1, 0, 0.7), (-0.1, 0, 0.55, 0.5, 0.4, 1.5), (0.1, 0, 0.2, 0.2, 1.5, 1.75)],
    "car": [(0, 0, 4.3, 1.75, 0.1, 0.95), (-0.3, 0, 2.4, 1.55, 0.95, 1.5)],
    "forklift": [(0, 0, 2.4, 1.2, 0, 1.2), (0.2, 0, 1.7, 1.1, 1.2, 2.2)],
    "robot": [(0, 0, 0.8, 0.6, 0, 0.5)],
}


@dataclass(frozen=True)
class Thing:
    name: str
    x_m: float
    y_m: float
    heading_deg: float = 0


@cache
def ground(width, height):
    blotches = np.random.default_rng(0).normal((150, 160, 155), 8, (36, 48, 3))
    return cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC).astype(np.uint8)


@dataclass(frozen=True)
class Camera:
    """Above the origin, looking along y."""

    lens: Lens = LENS
    height_m: float = 6.0
    pitch_deg: float = 20.0

    @property
    def pose(self):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("x", -90 - self.pitch_deg, degrees=True).as_matrix()
        pose[2, 3] = self.height_m
        return pose

    def outlines(self, thing):
        turn = Rotation.from_euler("z", thing.heading_deg, degrees=True)
        for x, y, length, width, bottom, top in BLOCKS[thing.name]:
            corners = product((x - length / 2, x + length / 2), (y - width / 2, y + width / 2), (bottom, top))
            world = turn.apply(list(corners)) + np.array([thing.x_m, thing.y_m, -self.height_m])
            yield cv2.convexHull(self.lens.project(world @ self.pose[:3, :3]).round().astype(np.int32))

    def box(self, thing):
        points = np.vstack(list(self.outlines(thing)))[:, 0]
        return np.r_[points.min(axis=0), points.max(axis=0) + 1].clip(
            0, (self.lens.width, self.lens.height) * 2
        )

    def frame(self, t_s, *things, scenery=None, retouch=lambda pixels: pixels):
        pixels = (ground(self.lens.width, self.lens.height) if scenery is None else scenery).copy()
        for thing in things:
            for outline in self.outlines(thing):
                cv2.fillConvexPoly(pixels, outline, (70, 40, 30))
        picture = Picture(pixels=np.clip(retouch(pixels), 0, 255).astype(np.uint8))
        return Frame("drawn", "yard", 0, round(t_s * 1e9), t_s, self.lens, self.pose, self.height_m, picture)

    def proposer(self, registry=None):
        """One that has seen the empty scene."""
        proposer = MotionProposer(registry or Registry())
        assert not len(proposer.propose(self.frame(0)))
        return proposer

    def assert_finds(self, boxes, *things, least_iou=0.6, least_score=0.5):
        boxes = boxes[boxes.scores > least_score]
        assert sorted(boxes.names) == sorted(thing.name for thing in things)
        for thing in things:
            assert iou(self.box(thing)[None], boxes.xyxy[boxes.names == thing.name]).max() > least_iou


CAMERA = Camera()
WALKER = Thing("person", 1, 16)


def seconds(first, last):
    return np.arange(first, last, 0.5).tolist()


@pytest.fixture(scope="module")
def warehouse():
    """Frames at time 0 teach it nothing, so tests can share it."""
    return CAMERA.proposer(WAREHOUSE)


@pytest.mark.parametrize(
    "camera",
    [
        CAMERA,
        Camera(height_m=1.6, pitch_deg=0),
        Camera(height_m=14, pitch_deg=42),
        Camera(Lens(1920, 1080, 1900, 1900, 960, 540, distortion=(-0.2, 0.05, 0, 0, 0))),
        Camera(Lens(640, 480, 400, 400, 320, 240, "equidistant")),
    ],
    ids=["mast", "eye level", "roof", "1080p", "fisheye"],
)
def test_a_clear_walker_gets_a_sure_box_with_its_feet_in_place(camera):
    boxes = camera.proposer().propose(camera.frame(1, WALKER))
    camera.assert_finds(boxes, WALKER, least_score=0.9)
    _, top, _, bottom = camera.box(WALKER)
    assert boxes.xyxy[0, 3] == pytest.approx(bottom, abs=0.06 * (bottom - top))


@pytest.mark.parametrize("name", ["person", "car", "forklift", "robot"])
@pytest.mark.parametrize("heading_deg", [0, 40, 90, 160])
@pytest.mark.parametrize("y_m", [14, 24])
def test_each_object_is_one_box_of_its_own_class(warehouse, name, heading_deg, y_m):
    thing = Thing(name, -1, y_m, heading_deg)
    CAMERA.assert_finds(warehouse.propose(CAMERA.frame(0, thing)), thing)


@pytest.mark.parametrize(
    "things",
    [
        [Thing("cyclist", 0, 16)],
        [Thing("person", 0, 16, 90), Thing("person", 0.6, 16, 90)],
        [Thing("person", 0, 15, 90), Thing("person", 0.3, 17, 90)],
        [Thing("person", 0.7 * i, 16 + 0.6 * (i % 2), 90) for i in range(-3, 3)],
        [Thing("car", 0, 17), Thing("person", 2.5, 15.5, 90)],
        [Thing("car", 6, 16)],
    ],
    ids=["cyclist", "abreast", "one behind another", "a group", "beside a car", "a car at the edge"],
)
def test_objects_that_touch_or_look_alike_are_told_apart(warehouse, things):
    CAMERA.assert_finds(warehouse.propose(CAMERA.frame(0, *things)), *things)


def test_someone_behind_a_sign_gets_a_whole_box_that_is_less_sure(warehouse):
    left, top, right, bottom = CAMERA.box(WALKER)
    sign = np.s_[top + 12 : bottom - 16, left - 5 : right + 5]

    def hide(pixels):
        pixels[sign] = ground(LENS.width, LENS.height)[sign]
        return pixels

    boxes = warehouse.propose(CAMERA.frame(0, WALKER, retouch=hide))
    CAMERA.assert_finds(boxes, WALKER, least_score=0.1)
    assert boxes.scores.max() < 0.9


def test_a_shadow_stays_out_of_the_box(warehouse):
    left, _, _, bottom = CAMERA.box(WALKER)
    scenery = ground(LENS.width, LENS.height).copy()
    shadow = scenery[bottom - 10 : bottom + 25, left : left + 70]
    shadow[:] = shadow * 0.65
    CAMERA.assert_finds(warehouse.propose(CAMERA.frame(0, WALKER, scenery=scenery)), WALKER, least_score=0)


def test_someone_who_stands_is_kept_for_a_minute_and_is_scenery_after_two():
    proposer = CAMERA.proposer()
    found = {t_s: proposer.propose(CAMERA.frame(t_s, WALKER)) for t_s in range(1, 126)}
    CAMERA.assert_finds(found[60], WALKER, least_score=0.9)
    assert not len(found[125])


def test_someone_who_stands_through_most_of_the_preview_is_found_from_the_first_frame():
    proposer = MotionProposer(Registry())
    frames = [CAMERA.frame(t_s, replace(WALKER, x_m=1 - max(t_s - 11, 0))) for t_s in seconds(0, 15)]
    for frame in frames:
        proposer.preview(frame)
    CAMERA.assert_finds(proposer.propose(frames[0]), WALKER, least_score=0.9)


def test_without_a_preview_the_ghost_of_someone_who_left_goes_within_a_second():
    proposer = MotionProposer(Registry())
    proposer.propose(CAMERA.frame(0, WALKER))
    moved = replace(WALKER, x_m=-2)
    found = [proposer.propose(CAMERA.frame(t_s, moved)) for t_s in (0.5, 1, 1.1)]
    CAMERA.assert_finds(found[-1], moved, least_score=0)


@pytest.mark.parametrize(
    "light",
    [
        lambda t_s: 0.6,
        lambda t_s: (1.3, 1.1, 0.9),
        lambda t_s: 1 + 0.4 * np.sin(t_s),
        lambda t_s: 1 + t_s / 40 * np.linspace(-1, 1, LENS.width)[:, None],
    ],
    ids=["exposure", "white balance", "hunting", "a cloud"],
)
def test_changing_light_makes_no_boxes_and_hides_nobody(light):
    proposer = CAMERA.proposer()
    for t_s in seconds(0.5, 15):
        frame = CAMERA.frame(t_s, WALKER, retouch=lambda pixels, t_s=t_s: pixels * light(t_s))
        CAMERA.assert_finds(proposer.propose(frame), WALKER, least_score=0)


def test_a_moment_of_black_frames_leaves_the_background_whole():
    proposer = CAMERA.proposer()
    for t_s in seconds(0.5, 2):
        assert not len(proposer.propose(CAMERA.frame(t_s, retouch=np.zeros_like)))
    CAMERA.assert_finds(proposer.propose(CAMERA.frame(2, WALKER)), WALKER, least_score=0)


def test_a_wholly_new_scene_makes_no_boxes_and_is_learnt_within_seconds():
    proposer = CAMERA.proposer()
    scenery = cv2.resize(np.random.default_rng(1).integers(90, 255, (9, 12, 3), np.uint8), (384, 288))
    for t_s in seconds(0.5, 5):
        assert not len(proposer.propose(CAMERA.frame(t_s, scenery=scenery)))
    CAMERA.assert_finds(proposer.propose(CAMERA.frame(5, WALKER, scenery=scenery)), WALKER)


def test_a_change_of_resolution_is_survived():
    proposer, larger = CAMERA.proposer(), Camera(Lens(1280, 720, 1250, 1250, 640, 360))
    assert not len(proposer.propose(larger.frame(1)))
    larger.assert_finds(proposer.propose(larger.frame(2, WALKER)), WALKER)


@pytest.mark.parametrize(
    ("frame", "fix"),
    [
        (replace(CAMERA.frame(0), height_m=None), "give height_m"),
        (Camera(pitch_deg=-80).frame(0), "check the"),
    ],
)
def test_a_camera_with_no_known_ground_is_refused_with_the_fix(frame, fix):
    with pytest.raises(InputError, match=f"yard: .*{fix}"):
        MotionProposer(Registry()).propose(frame)
