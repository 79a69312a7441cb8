"""A model that looks only at key frames, in a drawn world."""

import numpy as np
import pytest

from atia_core.boxes import iou
from atia_fusion.proposers.stored import StoredProposer


def looks_s(world, **options):
    """Labels the world with a proposer that is worth sparing, and gives the times at which it looked."""
    times_s = []

    class Costly(StoredProposer):
        runtime = "drawn"

        def propose(self, frame):
            times_s.append(frame.t_s)
            return super().propose(frame)

    world.label(proposer=Costly, **options)
    return np.array(times_s)


def test_boxes_between_key_frames_are_as_good_and_do_not_count_as_missed(yard):
    assert len(looks_s(yard)) < 0.3 * len(yard.final) == 36
    for actor in (yard.ann, yard.bob, yard.stranger):
        assert yard.share(actor, lambda label: label.use == "train" and not label.filled, 0, 11.4) > 0.97
        boxes = [(np.array([it.xyxy]), yard.box(actor, t_s)[None]) for t_s, it in yard.labels_of(actor) if it]
        assert np.mean([iou(*pair) for pair in boxes]) > 0.85
    assert min(yard.named(yard.ann), yard.named(yard.bob)) > 0.9


def test_whoever_comes_between_key_frames_is_never_taught_as_background(yard):
    newcomer = yard.add(lambda t: (15, -7 + t / 4), detected=lambda t_s: t_s > 4.85)
    times_s = looks_s(yard)
    assert yard.share(newcomer, lambda label: True, 4.85, 12) == 1
    first, second = times_s[times_s > 4.85][:2]
    assert second - first < 0.25


def test_a_vehicle_looks_more_often_and_keeps_its_boxes_on_what_it_passes(vehicle):
    parked = vehicle.add(lambda t: (60, 4), called="car", size_m=(4.2, 1.8, 1.5))
    assert np.diff(looks_s(vehicle)[1:]).max() < 0.25
    assert vehicle.share(parked, lambda label: label.use == "train", 1, 6) == 1


@pytest.mark.parametrize("options", [{"key_frames": False}, {"lag": 0.5}, {"policy": "opt_out: [ann]"}])
def test_every_frame_is_looked_at_on_request_without_hindsight_or_where_a_mask_rests_on_it(yard, options):
    assert len(looks_s(yard, **options)) == len(yard.final)


def test_a_carrier_who_stays_hidden_is_not_searched_for_in_every_frame(yard):
    yard.ann.detected, searched_s = lambda t_s: not 5.05 < t_s < 6.05, []

    class Searching(StoredProposer):
        def look_again(self, frame, expected_xyxy):
            searched_s.append(frame.t_s)
            return super().look_again(frame, expected_xyxy)

    yard.label(proposer=Searching)
    assert searched_s[0] == pytest.approx(5.1) and len(searched_s) == 2
