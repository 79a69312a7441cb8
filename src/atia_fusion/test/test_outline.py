import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from atia_core.lens import Lens
from atia_fusion.outline import edges_from_pixels, outline, pixels_from_edges, place

CAR_M = np.array([[4.0, 1.8, 1.5]])


def camera(pitch_deg=0, roll_deg=0, height_m=1.5):
    pose = np.eye(4)
    tilt = Rotation.from_euler("YX", [pitch_deg, roll_deg], degrees=True).as_matrix()
    pose[:3, :3], pose[2, 3] = tilt @ [[0, 0, 1], [-1, 0, 0], [0, -1, 0]], height_m
    return pose


def test_a_car_ahead_is_outlined_by_its_rear():
    edges, _ = outline(np.array([[12, 0, 0.75, 1]]), CAR_M, camera())
    assert edges[0] == pytest.approx([-0.09, 0, 0.09, 0.15], abs=1e-6)


@pytest.mark.parametrize("pose", [camera(), camera(20, 5, 7), camera(10, 90), camera(90, 0, 30)])
def test_placing_undoes_outlining(pose):
    placement = np.array([[14, -3, 0.75, 1.2]])
    edges, _ = outline(placement, CAR_M, pose)
    assert place(edges, CAR_M, pose) == pytest.approx(placement, abs=1e-4)


def test_the_jacobian_is_the_outlines_slope():
    pose, placement = camera(15, 4, 5), np.array([[14, -3, 0.75, 1.2]])
    edges, jacobian = outline(placement, CAR_M, pose)
    moved, _ = outline(placement + 1e-6 * np.eye(4), CAR_M, pose)
    assert pytest.approx(jacobian[0], abs=1e-5) == (moved - edges).T / 1e-6


def test_a_box_survives_the_lens_both_ways():
    lens, xyxy = (
        Lens(768, 576, 1190, 1190, 324, 283, distortion=(-0.16, 0, 0, 0, 0)),
        np.array([[700, 20, 740, 110.0]]),
    )
    assert pixels_from_edges(lens, edges_from_pixels(lens, xyxy)) == pytest.approx(xyxy, abs=0.05)
