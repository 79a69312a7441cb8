import numpy as np
import pytest
from scipy.linalg import block_diag, cholesky_banded

from atia_core.layout import Layout
from atia_core.simulation import FIELD
from atia_fusion.locating.banded import inverse_bands, times
from atia_fusion.locating.offsets import OffsetPrior
from atia_fusion.locating.site import Site
from atia_fusion.planning.draws import draw_errors
from atia_fusion.planning.forecast import forecast
from atia_fusion.planning.ground import View


@pytest.mark.parametrize("size", [6, 16, 33, 100])
def test_banded_algebra_agrees_with_dense(size):
    random = np.random.default_rng(size)
    root = np.triu(np.tril(random.normal(size=(size, size))), -5) + 4 * np.eye(size)
    dense, vector = root @ root.T, random.normal(size=size)

    def bands_of(matrix):
        return np.array([np.pad(np.diag(matrix, -band), (0, band)) for band in range(6)])

    factor = cholesky_banded(bands_of(dense), lower=True)
    assert inverse_bands(factor) == pytest.approx(bands_of(np.linalg.inv(dense)))
    assert times(bands_of(dense), vector) == pytest.approx(dense @ vector)


def test_pooling_devices_one_by_one_agrees_with_one_large_system():
    random = np.random.default_rng(0)
    roots, pull = random.normal(size=(2, 3, 3)), random.normal(size=(2, 3, 1))
    information, prior = roots @ roots.swapaxes(1, 2), OffsetPrior(np.ones(3), np.eye(3) + 0.5, True)
    own_m2 = prior.pool(0 * information, 0 * pull)[1][0] - prior.anchor_m2
    known = np.linalg.inv(np.tile(prior.anchor_m2, (2, 2)) + block_diag(own_m2, own_m2))
    covariance = np.linalg.inv(known + block_diag(*information))
    offset_m, offset_m2 = prior.pool(information, pull)
    assert offset_m.ravel() == pytest.approx(covariance @ (known.sum(axis=1) + pull.ravel()))
    assert offset_m2[1] == pytest.approx(covariance[3:, 3:])


def plan(*anchors):
    names = list("abcd"[: len(anchors)])
    site = Site(names, np.array(anchors, dtype=float), 1, np.zeros(len(names)), np.zeros(len(names)))
    view = View(Layout("world", dict(zip(names, anchors, strict=True)), {}, None), None, 1)
    found = forecast(site, view, (-20, -20, 20, 20), FIELD, rate_hz=3)
    return site, found, np.linalg.norm(found.ground.xy - (3, 10), axis=1).argmin()


def test_one_anchor_confuses_a_circle_and_two_a_mirror_image():
    others = np.array([(3, 10.5), (3, -10), (-10, 3), (3, 18)])
    _, found, place = plan((0, 0, 3))
    assert found.confusion.patch(place, others).tolist() == [True, True, True, False]
    _, found, place = plan((-10, 0, 3), (10, 0, 3))
    assert found.confusion.patch(place, others).tolist() == [True, True, False, False]
    assert found.positions.mirrored[place]


def test_people_at_the_edge_of_a_patch_are_swapped_about_one_time_in_twenty():
    site, found, place = plan((-10, 0, 3), (10, 0, 3), (0, 18, 3))
    assert not found.positions.mirrored[place]
    line = found.ground.xy[place] + np.linspace(0, 10, 500)[:, None] * (1, 0)
    other = line[found.confusion.patch(place, line)][-1]
    differ_m = site.distances_m(other) - site.distances_m(line[0])
    error_m = draw_errors(FIELD, 3, readings=8)
    swapped = np.linalg.norm(error_m - differ_m, axis=1) < np.linalg.norm(error_m, axis=1)
    assert 0.015 < swapped.mean() < 0.09
