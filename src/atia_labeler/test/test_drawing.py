import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from atia_core.drawing import pen
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.drawing.painter import Painter
from atia_labeler.drawing.plan_view import PlanView
from atia_labeler.drawing.video import write_video


@pytest.mark.parametrize("pictured", [True, False])
def test_video_has_every_frame_at_the_recordings_pace(street, pictured):
    run = street.store(street.frames(12, pictured=pictured))
    with open_dataset(street.folder) as dataset:
        video = cv2.VideoCapture(str(write_video(dataset, run, lambda done, total: None)))
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (12, 5)
    assert video.read()[1][20:60, 300:400].mean() == pytest.approx(
        200 if pictured else np.mean(pen.GRID), abs=8
    )


def test_view_from_above_puts_things_where_the_camera_sees_them_as_it_turns_and_drives(street):
    final = street.frame(0, [street.ann])
    picture = PlanView(500, 22, pen.Palette()).draw(final)  # 20 px a metre, the camera at (250, 440).
    assert tuple(picture[440 - 8 * 20, 250 - 50]) == pen.hue(0)
    assert tuple(picture[440, 250 - 3 * 20]) == pen.ANCHOR

    turned_left = np.array([[0, -1, 0, 1000], [1, 0, 0, -500], [0, 0, 1, 0], [0, 0, 0, 1]])
    driven = replace(
        final,
        frame=replace(final.frame, world_from_camera=turned_left @ final.frame.world_from_camera),
        labels=(replace(street.ann, xyz=(997.5, -492, 0)),),
    )
    assert tuple(PlanView(500, 22, pen.Palette()).draw(driven)[280, 200]) == pen.hue(0)


def test_odd_frames_are_drawn_at_the_same_size(street):
    final = street.frame(0)
    painter = Painter(final.frame.lens, 20)
    lost = replace(street.ann, xyz=(math.nan,) * 3, depth_m=math.nan, devices=("Zoë [b]" * 40,))
    far = replace(street.car, xyz=(1e9, 0, 0))
    looking_down = np.array([[0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, -1, 9], [0, 0, 0, 1.0]])
    for odd in (
        street.frame(9, [lost, far]),
        replace(final, frame=replace(final.frame, world_from_camera=looking_down, height_m=None)),
        replace(final, frame=replace(final.frame, lens=replace(final.frame.lens, width=101), picture=None)),
    ):
        assert painter.paint(odd).shape == (608, 1344, 3)
