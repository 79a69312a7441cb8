"""The radio's measure of recall. The ranges are simulated, with the errors of phones."""

from dataclasses import replace

import numpy as np
import pytest

from atia_core.health import Level
from atia_core.lens import Lens
from atia_core.picture import Picture
from atia_core.records import FinalFrame, Frame, Label
from atia_core.simulation import FIELD, SimulatedRadio
from atia_labeler.curation.curator import curate
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.drift.monitor import DriftMonitor
from atia_labeler.drift.roll_call import Known, RollCall
from atia_labeler.settings import CurationSettings

LENS = Lens(320, 240, 250, 250, 160, 120)
POSE = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 2], [0, 0, 0, 1.0]])
AROUND = {"left": (0, 9, 3), "right": (0, -9, 3), "far": (30, 10, 3)}
ALONE = {"roof": (0, 0, 2)}
DAY = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
STROLLERS = {
    "ann": lambda t: (15 + 2 * np.sin(t / 3), 2 * np.cos(t / 3)),
    "bob": lambda t: (20 + 3 * np.cos(t / 4), 2 * np.sin(t / 4) - 2),
}


def scene(walkers=STROLLERS, seen=lambda name, t_s: True, anchors=AROUND, light=lambda t_s: 1, seconds=60):
    radio = SimulatedRadio(FIELD, seed=1)
    for index, t_s in enumerate(np.arange(0, seconds, 0.25).tolist()):
        stamp_ns, labels, ranges = round(t_s * 1e9), [], []
        for track, (name, walk) in enumerate(walkers.items()):
            x, y = walk(t_s)
            ranges += [radio.measure(stamp_ns, *anchor, name, (x, y, 1)) for anchor in anchors.items()]
            xyxy = LENS.project(np.array([[-y - 0.3, 0.3, x], [-y + 0.3, 2, x]])).ravel()
            if x > 1 and 0 < xyxy[0] < xyxy[2] < 320 and seen(name, t_s):
                labels.append(
                    Label("person", tuple(xyxy), "train", 0.95, track, (x, y, 0), x, 1, (name,), 0.9)
                )
        picture = Picture(pixels=(np.roll(DAY, index, 1) * light(t_s)).astype(np.uint8))
        frame = Frame("digest", "front", index, stamp_ns, t_s, LENS, POSE, 2.0, picture)
        yield FinalFrame(frame, tuple(labels), tuple(filter(None, ranges)), ())


def alarms_s(finals, monitor=None):
    monitor = monitor or DriftMonitor({})
    return [final.frame.t_s for final in finals if monitor.add(final) and monitor.alarm]


@pytest.mark.parametrize("anchors", [AROUND, ALONE])
def test_going_blind_at_dusk_is_noticed_within_seconds(anchors):
    monitor = DriftMonitor({})
    finals = scene(seen=lambda _, t_s: t_s < 30, anchors=anchors, light=lambda t_s: 1 if t_s < 30 else 0.3)
    assert 30 < alarms_s(finals, monitor)[0] < 35
    (status,) = monitor.statuses()
    assert (status.level, status.values["usual recall"]) == (Level.WARN, "100%")
    assert "darker" in status.message


def test_a_detector_that_is_half_blind_at_dusk_raises_one_lasting_alarm():
    def seen(name, t_s):
        return t_s < 30 or name == "ann" or 44 < t_s < 52

    raised_s = alarms_s(scene(seen=seen, light=lambda t_s: 1 if t_s < 30 else 0.3, seconds=70))
    assert 30 < raised_s[0] < 34 and raised_s[-1] > 69 and np.diff(raised_s).max() < 1


def test_a_fall_with_unchanged_images_is_noticed_and_the_alarm_ends_with_it():
    raised_s = alarms_s(scene(seen=lambda _, t_s: not 25 < t_s < 45))
    assert 25 < raised_s[0] < 35 and 45 < raised_s[-1] < 52


@pytest.mark.parametrize("anchors", [AROUND, ALONE])
def test_carriers_who_walk_out_of_view_are_no_drift(anchors):
    leaving = {
        "ann": lambda t: (15, max(t - 20, 0) * 1.3),
        "bob": lambda t: (18, min(22 - t, 0) * 1.2),
        "behind": lambda t: (-12, np.sin(t / 5)),
    }
    assert not alarms_s(scene(leaving, anchors=anchors, seconds=90))


def test_one_hidden_carrier_is_no_drift_and_nor_is_a_dusk_that_the_detector_copes_with():
    assert not alarms_s(scene({"ann": STROLLERS["ann"]}, seen=lambda _, t_s: t_s < 30))
    assert not alarms_s(scene(light=lambda t_s: 1 if t_s < 30 else 0.3))


def test_a_carrier_whose_box_has_no_name_still_counts_as_found():
    finals = (
        replace(it, labels=tuple(replace(label, devices=()) for label in it.labels))
        if it.frame.t_s > 25
        else it
        for it in scene()
    )
    monitor = DriftMonitor({})
    assert not alarms_s(finals, monitor)
    assert monitor.watches["front"].recall > 0.8


def test_a_registered_carrier_who_is_never_seen_becomes_a_weak_label_at_the_right_place():
    roll_call, fits = RollCall({"ann": Known("person", 1.7)}), []
    for final in scene():
        for expected in roll_call.add(final.frame, (), final.ranges) or ():
            assert (expected.device, expected.found) == ("ann", False)
            fits.append(expected.wanted.fits(np.array([final.labels[0].xyxy]))[0])
    assert len(fits) > 80 and np.mean(fits) > 0.75  # Its ranges' offsets are not known.


def test_frames_from_a_blind_spell_teach_no_background(yard):
    yard.store(scene(seen=lambda _, t_s: t_s < 30))
    with open_dataset(yard.folder) as dataset:
        examples = curate(dataset, CurationSettings()).train
    assert all(it.complete for it in examples if it.t_s < 25)
    blind = [it for it in examples if it.t_s >= 30]
    assert not any(it.complete for it in blind) and sum(len(it.wanted) for it in blind) > 30


def test_the_times_before_and_during_a_blind_spell_are_both_validated_on(yard):
    yard.store(scene(seen=lambda _, t_s: t_s < 30))
    with open_dataset(yard.folder) as dataset:
        assert {it.complete for it in curate(dataset, CurationSettings()).validation} == {True, False}
