"""Writes the sample bag from the video and sample_tracks.csv: python bags/make_sample.py vtest.avi"""

import csv
import heapq
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from sample_video import FPS, FRAME_COUNT, LENS, TRACKS, WORLD_FROM_CAMERA, ground_xy, images
from scipy.interpolate import BSpline, make_interp_spline, make_smoothing_spline

from atia_core.arrays import Floats
from atia_core.picture import Picture
from atia_core.poses import Pose
from atia_core.recordings.bag_writer import BagWriter
from atia_core.recordings.range_log import FIRST_FRAME_NS
from atia_core.records import Range
from atia_core.simulation import FIELD, SimulatedRadio

BAG = Path(__file__).with_name("sample")
JPEG_QUALITY = 55  # The most that keeps the bag well under 8 MB.

ANCHORS = {"left": (10.0, 8.0, 3.0), "right": (10.0, -9.0, 3.0), "far": (38.0, 7.0, 3.0)}
RATE_HZ = 3
DEVICE_HEIGHT_M = 1.0
CARRIERS = Path(__file__).with_name("sample_carriers.csv")
"""Who in sample_tracks.csv carries each device. The addresses are locally administered, so nobody's."""
UNSEEN_DEVICE = "tag-7"
UNSEEN_PATH = make_interp_spline([0, FRAME_COUNT / FPS], [(-4, -8), (-2, 9)], k=1)  # Behind the camera.
STIFFNESS = 0.1  # Smooths away the swing of the feet, and keeps a walker's turns.


def path_of(rows: Floats) -> BSpline:
    """A person's place on the ground at any time. Out of view, they are made to walk straight on."""
    uncut = (rows[:, 2] > 0) & (rows[:, 4] < LENS.width) & (rows[:, 5] < LENS.height)
    t_s, xy = rows[uncut, 0] / FPS, ground_xy(rows[uncut, 2:])
    every_s = np.linspace(t_s[0], t_s[-1], round(2 * (t_s[-1] - t_s[0])) + 1)
    smooth_xy = [make_smoothing_spline(t_s, values, lam=STIFFNESS)(every_s) for values in xy.T]
    return make_interp_spline(every_s, np.transpose(smooth_xy), k=1)


def ranges() -> Iterator[Range]:
    """The anchors take turns, and each ranges to every device."""
    rows = np.loadtxt(TRACKS, delimiter=",", skiprows=1)
    carriers = csv.DictReader(CARRIERS.read_text().splitlines())
    paths = {row["device"]: path_of(rows[rows[:, 1] == int(row["person"])]) for row in carriers}
    paths[UNSEEN_DEVICE] = UNSEEN_PATH
    links = [(anchor, device) for anchor in ANCHORS for device in paths]
    radio = SimulatedRadio(FIELD)
    for turn in range(FRAME_COUNT * RATE_HZ // FPS * len(links)):
        t_s = turn / len(links) / RATE_HZ
        anchor, device = links[turn % len(links)]
        x, y = paths[device](t_s)
        if reading := radio.measure(stamp_ns(t_s), anchor, ANCHORS[anchor], device, (x, y, DEVICE_HEIGHT_M)):
            yield reading


def pictures(video: Path) -> Iterator[tuple[int, Picture]]:
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    for index, pixels in enumerate(images(video)):
        yield stamp_ns(index / FPS), Picture(jpeg=cv2.imencode(".jpg", pixels, options)[1].tobytes())


def stamp_ns(t_s: float) -> int:
    return FIRST_FRAME_NS + round(t_s * 1e9)


def write_bag(video: Path) -> None:
    frames = list(pictures(video))
    poses = {"camera_optical": WORLD_FROM_CAMERA, "ground": Pose()} | {
        a: Pose(xyz) for a, xyz in ANCHORS.items()
    }
    shutil.rmtree(BAG, ignore_errors=True)
    with BagWriter(BAG) as bag:
        bag.transforms(stamp_ns(0), [("world", name, pose) for name, pose in poses.items()], static=True)
        for event in heapq.merge(frames, ranges(), key=lambda event: event[0]):
            if isinstance(event, Range):
                bag.range(event, event.anchor)
            else:
                bag.frame("camera", "camera_optical", event[0], LENS, event[1], None)


if __name__ == "__main__":
    write_bag(Path(sys.argv[1]))
