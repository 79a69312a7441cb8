"""A drawn world for the engine: exact geometry, with seeded noise on boxes and ranges."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from atia_core.boxes import Boxes, iou
from atia_core.lens import Lens
from atia_core.privacy.policy_file import load_policy
from atia_core.pseudonyms import Pseudonyms
from atia_core.records import Frame, Range
from atia_core.registry import Registry
from atia_fusion.brief import Brief
from atia_fusion.engine import Engine
from atia_fusion.proposers.stored import StoredProposer
from atia_fusion.settings import FusionSettings, SiteSettings

PSEUDONYMS = Pseudonyms(b"k" * 32)
BODY_FROM_OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
CORNERS = np.array(list(product((-0.5, 0.5), (-0.5, 0.5), (0, 1))))


@dataclass
class Actor:
    xy: Callable
    devices: tuple = ()
    called: str = "person"
    size_m: tuple = (0.35, 0.55, 1.75)
    detected: Callable = lambda t_s: True
    blocked: Callable = lambda t_s: False
    score: float = 0.9


@dataclass
class World:
    """The camera looks along x. Anchors are given from the ground under it, and move with it."""

    actors: list = field(default_factory=list)
    anchors: dict = field(
        default_factory=lambda: {"left": (0, 5, 3), "right": (0, -5, 3), "far": (25, 12, 3)}
    )
    offsets_m: dict = field(default_factory=dict)
    seconds: float = 12
    fps: float = 10
    ranges_hz: float = 4
    noise_m: float = 0.3
    height_m: float = 4
    pitch_deg: float = 10
    roll_deg: float = 0
    speed_mps: float = 0
    gradient: float = 0
    lens: Lens = field(default_factory=lambda: Lens(960, 540, 700, 700, 480, 270))
    camera: str = "front"

    def add(self, xy, *devices, **traits):
        self.actors.append(Actor(xy, devices, **traits))
        return self.actors[-1]

    def on_ground(self, x_m, y_m):
        return np.array([x_m, y_m, self.gradient * x_m])

    def pose(self, t_s):
        tilt = Rotation.from_euler("YX", [self.pitch_deg, self.roll_deg], degrees=True)
        pose = np.eye(4)
        pose[:3, :3] = tilt.as_matrix() @ BODY_FROM_OPTICAL
        pose[:3, 3] = self.on_ground(self.speed_mps * t_s, 0) + np.array([0, 0, self.height_m])
        return pose

    def box(self, actor, t_s):
        """Its true box, or None if it is out of view."""
        pose = self.pose(t_s)
        corners = (self.on_ground(*actor.xy(t_s)) + CORNERS * actor.size_m - pose[:3, 3]) @ pose[:3, :3]
        pixels = self.lens.project(corners)
        xyxy = np.concatenate([pixels.min(0), pixels.max(0)]).clip(0, [self.lens.width, self.lens.height] * 2)
        return xyxy if corners[:, 2].min() > 0.5 and (xyxy[2:] - xyxy[:2]).min() > 8 else None

    def records(self):
        random, records = np.random.default_rng(1), []
        for index, t_s in enumerate(np.arange(0, self.seconds, 1 / self.fps)):
            seen = [(a, self.box(a, t_s)) for a in self.actors if a.detected(t_s)]
            seen = [(a, box + random.normal(0, 0.7, 4)) for a, box in seen if box is not None]
            boxes = Boxes(
                np.array([box for _, box in seen]).reshape(-1, 4),
                np.array([actor.score for actor, _ in seen]),
                np.array([actor.called for actor, _ in seen], dtype=object),
            )
            where = (self.lens, self.pose(t_s), self.height_m)
            records.append(
                Frame("drawn", self.camera, index, round(t_s * 1e9), t_s, *where, detections=boxes)
            )
        for t_s, actor, anchor in product(
            np.arange(0, self.seconds, 1 / self.ranges_hz), self.actors, self.anchors
        ):
            anchor_xyz = self.on_ground(self.speed_mps * t_s, 0) + self.anchors[anchor]
            carried = self.on_ground(*actor.xy(t_s)) + np.array([0, 0, min(1, actor.size_m[2])])
            true_m = np.linalg.norm(carried - anchor_xyz)
            for device in actor.devices:
                range_m = true_m + self.offsets_m.get(anchor, 0) + random.normal(0, self.noise_m)
                rssi_dbm = random.normal(-40 - 20 * np.log10(true_m) - 9 * actor.blocked(t_s), 3)
                records.append(Range(round(t_s * 1e9), anchor, device, range_m, tuple(anchor_xyz), rssi_dbm))
        return sorted(records, key=lambda record: (record.stamp_ns, isinstance(record, Frame)))

    def label(
        self,
        records=None,
        *,
        registry=None,
        proposer=StoredProposer,
        offsets_m=None,
        policy=None,
        site=None,
        routes=(),
        **settings,
    ):
        """`policy` is the text of a file."""
        registry = registry or Registry(pseudonyms=PSEUDONYMS)
        brief = Brief(
            FusionSettings(**settings),
            registry.classes,
            self.policy(policy, registry),
            offsets_m or {},
            SiteSettings(**site or {}),
            routes,
        )
        self.engine = Engine(brief, lambda camera: proposer(), registry)
        self.final, self.waits_s, now_s = [], [], []

        def stream():
            for record in self.records() if records is None else records:
                if isinstance(record, str):
                    self.engine.change_policy(self.policy(record, registry))
                    continue
                if not isinstance(record, Range):
                    now_s[:] = [record.t_s]
                yield record
            now_s.clear()

        for final in self.engine.fuse(stream()):
            self.waits_s += [t_s - final.frame.t_s for t_s in now_s]
            self.final.append(final)
        return self.final

    def policy(self, text, registry=None):
        with NamedTemporaryFile("w") as file:
            print(text, file=file, flush=True)
            return load_policy(
                text and Path(file.name), PSEUDONYMS, registry or Registry(pseudonyms=PSEUDONYMS)
            )

    def labels_of(self, actor, start_s=0, end_s=np.inf):
        """For each frame that shows the actor: the time, and the label on it or None."""
        found = []
        for final in self.final:
            t_s = final.frame.t_s
            if start_s <= t_s < end_s and (box := self.box(actor, t_s)) is not None:
                overlap = iou(np.array([label.xyxy for label in final.labels]).reshape(-1, 4), box[None])[
                    :, 0
                ]
                found.append((t_s, final.labels[overlap.argmax()] if overlap.max(initial=0) > 0.5 else None))
        return found

    def share(self, actor, holds, *span_s):
        """The share of the actor's frames that have a label of which something holds."""
        return np.mean([bool(label and holds(label)) for _, label in self.labels_of(actor, *span_s)])

    def named(self, actor, *span_s):
        return self.share(actor, lambda label: set(label.devices) == set(actor.devices), *span_s)

    def position_error_m(self, actor):
        labels = [(t_s, label) for t_s, label in self.labels_of(actor) if label]
        return np.median(
            [np.linalg.norm(label.xyz - self.on_ground(*actor.xy(t_s))) for t_s, label in labels]
        )


@pytest.fixture
def pole():
    """A fixed camera and three anchors, with nobody there yet."""
    return World()


@pytest.fixture
def yard(pole):
    """Two carriers and a passer-by in view, and a carrier behind the camera."""
    pole.ann = pole.add(lambda t: (12 + t, 3 + np.sin(t / 2)), "ann")
    pole.bob = pole.add(lambda t: (26 - 0.9 * t, -4 - np.cos(t / 3)), "bob")
    pole.stranger = pole.add(lambda t: (30 + 2 * np.sin(t / 3), 0.5 - 0.1 * t))
    pole.add(lambda t: (-15 - 0.5 * t, 2), "behind")
    return pole


@pytest.fixture
def vehicle():
    """A camera on a car at 8 m/s, with one anchor beside it."""
    return World(anchors={"roof": (0, 0, 1.8)}, height_m=1.65, pitch_deg=0, speed_mps=8, seconds=10)
