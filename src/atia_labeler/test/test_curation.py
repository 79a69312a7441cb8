"""What is trained on, what is held out, and what is left out."""

from collections import Counter
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from atia_labeler.curation.balance import balanced, class_lifts
from atia_labeler.curation.curator import curate
from atia_labeler.curation.sifting import VERDICTS
from atia_labeler.curation.split import GAP_S, Stretches, validation_tracks
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.looks import Look, thumbnail
from atia_labeler.settings import CurationSettings


def curated(yard, finals, frozen=(), **settings):
    if finals:
        yard.store(finals)
    with open_dataset(yard.folder) as dataset:
        return curate(dataset, CurationSettings(**settings), frozen)


def verdicts(result):
    return [decision.verdict for decision in result.decisions]


def at(x_m):
    return np.array([[0, 0, 1, x_m], [-1, 0, 0, 0], [0, -1, 0, 2], [0, 0, 0, 1.0]])


def smeared(pixels):
    pixels[70:] = pixels[70]
    return pixels


def dusk(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 1.5) // 3


FAULTS = {
    "under-exposed": lambda pixels: pixels // 30,
    "over-exposed": lambda pixels: cv2.add(pixels, (200,) * 3),
    "blurred": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3),
    "faulty": smeared,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_spoilt_frame_is_left_out_with_its_reason_and_not_deleted(yard, fault):
    finals = yard.frames(60)
    finals[15] = yard.frame(15, FAULTS[fault])
    assert verdicts(curated(yard, finals))[14:17] == ["train", fault, "train"]
    assert len(list(yard.folder.glob("images/*/*.jpg"))) == 60
    assert verdicts(curated(yard, None, curate=False))[15] == "train"


def test_a_frozen_camera_teaches_nothing_although_its_labels_move_on(yard):
    finals = yard.frames(60)
    for index in range(11, 15):
        finals[index] = replace(
            finals[index], frame=replace(finals[index].frame, picture=finals[10].frame.picture)
        )
    assert verdicts(curated(yard, finals))[10:16] == ["train", *["frozen"] * 4, "train"]


@pytest.mark.parametrize("curate", [True, False])
def test_a_lost_or_damaged_image_is_left_out(yard, curate):
    yard.store(yard.frames(60))
    lost, damaged = sorted(yard.folder.glob("images/*/*.jpg"))[5:7]
    lost.unlink()
    damaged.write_bytes(damaged.read_bytes()[:900])
    assert verdicts(curated(yard, None, curate=curate))[4:8] == ["train", "unreadable", "unreadable", "train"]


def test_a_dusk_that_lasts_is_learnt_from_and_older_labels_are_given_its_look(yard):
    result = curated(yard, [yard.frame(index, dusk if index >= 130 else None) for index in range(200)])
    assert set(verdicts(result)[140:150]) == {"train"}
    copies = [it for it in result.train if it.restyle]
    assert len(copies) > 100
    assert not Look.of(thumbnail(copies[0].pixels())).shifts_from(result.present["front"])
    assert Look.of(thumbnail(result.train[0].pixels())).shifts_from(result.present["front"])


def test_near_duplicates_go_but_a_rare_class_and_a_confirmed_miss_stay(yard):
    standing = yard.frame(0).labels
    finals = [replace(final, labels=standing) for final in yard.frames(100)]
    finals[33] = replace(finals[33], labels=(*standing, replace(standing[0], class_name="robot", track=9)))
    finals[41] = replace(
        finals[41], labels=(replace(standing[0], filled=True, devices=("ann",)), standing[1])
    )
    result = curated(yard, finals)
    assert result.verdicts()["near-duplicate"] > 90
    assert verdicts(result)[33] == verdicts(result)[41] == "train"
    assert {round(it.t_s * 5) for it in result.train if it.preference > 1} == {41}


def test_the_cap_keeps_a_rare_class(yard):
    finals = yard.frames(200)
    finals[77] = replace(finals[77], labels=(replace(finals[77].labels[0], class_name="robot", track=99),))
    result = curated(yard, finals, most_frames=10)
    assert len(result.train) == result.verdicts()["train"] == 10
    assert any("robot" in it.labels.names for it in result.train)
    assert set(verdicts(result)) <= VERDICTS.keys()


def test_frames_from_a_dock_or_outside_the_zones_are_left_out(yard):
    finals = [yard.frame(index, pose=at(500_000 + index)) for index in range(60)]
    zones = {"yard": "499999 -5, 500039.5 -5, 500039.5 5, 499999 5"}
    docks = {"charger": [[499_999, -1], [500_004.5, -1], [500_004.5, 1], [499_999, 1]]}
    found = verdicts(curated(yard, finals, zones=zones, docks=docks))
    assert (found[:6], found[40:]) == ([*["docked"] * 5, "train"], ["outside the zones"] * 20)


def test_a_vehicle_that_stands_idle_is_docked_but_a_pole_never(yard):
    def finals(travel_m):
        return [replace(yard.frame(index, pose=at(min(index, travel_m))), labels=()) for index in range(100)]

    assert verdicts(curated(yard, finals(10), docked_after_s=5))[37:] == ["docked"] * 63
    assert "docked" not in verdicts(curated(yard, finals(0), docked_after_s=5))


@pytest.mark.parametrize("typed", ["0 0, 1 1", "0 0, 1, 1 1", [[0, 0], [1, 0], [1, "x"]], 5, "0,0 1,0 1,1"])
def test_a_zone_that_is_no_polygon_is_refused(typed):
    with pytest.raises(ValidationError, match=r"corners|number"):
        CurationSettings(zones={"yard": typed})


def test_neither_a_moment_nor_a_track_is_on_both_sides_of_the_split(yard):
    finals = yard.frames(130)
    result = curated(yard, finals)
    assert min(abs(a.t_s - b.t_s) for a, b in product(result.train, result.validation)) > GAP_S - 0.01

    def tracks(examples):
        taught = [(finals[round(it.t_s * 5)].labels, it.labels.xyxy.tolist()) for it in examples]
        return {label.track for labels, boxes in taught for label in labels if list(label.xyxy) in boxes}

    assert tracks(result.validation) and not tracks(result.train) & tracks(result.validation)
    assert {len(it.labels) + len(it.ignore_xyxy) for it in result.train + result.validation} == {2}


@pytest.mark.parametrize("seed", range(20))
def test_training_and_validation_are_never_neighbours_in_time(seed):
    first_s, length_s = np.random.default_rng(seed).uniform((0, 5), (500, 3000))
    t_s, stretches = (
        np.linspace(first_s, first_s + length_s, 4000),
        Stretches.between(first_s, first_s + length_s),
    )
    parts = np.array([stretches.part(it) for it in t_s])
    kept = parts != "gap"
    assert np.diff(t_s[kept])[parts[kept][1:] != parts[kept][:-1]].min() >= GAP_S - 1e-6
    assert np.mean(parts == "validation") == pytest.approx(0.2, abs=0.01)


def test_validation_never_takes_the_only_track():
    assert validation_tracks([1] * 80, [1] * 20) == set()
    assert len(validation_tracks([*range(10)] * 8, [*range(10)] * 2)) == 2


def test_what_was_frozen_is_never_trained_on_and_new_frames_get_half_the_draws(yard):
    first = curated(yard, yard.frames(200))
    later = curated(yard, yard.frames(260), first.holdouts)
    assert not {it.t_s for it in first.validation} & {it.t_s for it in later.train + later.validation}
    assert min(it.t_s for it in later.validation) > 40
    draws = Counter()
    for example in later.train:
        draws[example.t_s >= 40] += example.preference
    assert draws[True] == pytest.approx(draws[False])


def test_a_rare_class_is_drawn_and_weighted_more(yard):
    finals = yard.frames(100)
    finals[7] = replace(finals[7], labels=(replace(finals[7].labels[0], class_name="robot"),))
    assert class_lifts(Counter(person=1600, robot=100, drone=1)) == {"person": 1, "robot": 2, "drone": 3}
    assert [it.t_s for it in balanced(curated(yard, finals).train) if it.preference > 1] == [7 / 5]


def test_parked_things_are_not_taught_as_background_where_only_motion_was_seen(yard):
    yard.store(yard.frames(30), settings={"proposed_by": "motion"})
    assert {it.unmarked for it in curated(yard, None).train} == {frozenset({"car"})}


def test_the_present_look_is_known_from_the_first_moments_of_a_change_but_a_covered_lens_is_none(yard):
    for retouch, has_copies in ((dusk, True), (np.zeros_like, False)):
        result = curated(yard, [yard.frame(index, retouch if index >= 96 else None) for index in range(100)])
        assert any(it.restyle for it in result.train) == has_copies
