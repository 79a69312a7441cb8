"""The worker thread and the hindsight process, with messages as a bag reader makes them."""

import multiprocessing
import time
from collections import defaultdict
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from atia_core.boxes import iou
from atia_core.health import Level, Setbacks
from atia_core.picture import Picture
from atia_core.poses import Pose
from atia_core.recordings.bag_writer import encode
from atia_core.records import Arrival, Range, RunState, as_boxes
from atia_fusion.early import Belief
from atia_fusion.live import outlet
from atia_fusion.live.detector_status import detector_status
from atia_fusion.live.engine import LiveEngine
from atia_fusion.live.setup import LiveSetup
from atia_fusion.live.shots import MOST_WAITING, Inbox, Shot
from atia_fusion.proposers.stored import StoredProposer
from atia_fusion.settings import FusionNodeSettings


class Results(outlet.Outlet):
    def __init__(self):
        self.earlies, self.finals, self.notices, self.faults = [], [], [], []
        self.wants, self.ranges = {"early", "final"}, []

    def wants_early(self, camera):
        return "early" in self.wants

    def wants_final(self, camera):
        return "final" in self.wants

    def early(self, early):
        self.earlies.append(early)

    def heard(self, ranges):
        self.ranges += ranges

    def final(self, final, previous_index):
        self.finals.append(final)

    def notice(self, notice):
        self.notices.append(notice)


def shot_of(frame, picture=None):
    header = encode.header(frame.stamp_ns, "optical")
    return Shot(
        *(frame.recording, frame.camera, frame.index, frame.stamp_ns, frame.t_s),
        arrival=Arrival("optical", "odom", time.time_ns(), time.monotonic()),
        image=picture and encode.jpeg(header, picture),
        detections=encode.detections(header, frame.detections),
        lenses=(frame.lens,),
        world_from_camera=Pose.from_matrix(frame.world_from_camera),
        height_m=frame.height_m,
        fixed=True,
        map_from_world=Pose(),
    )


def until(condition):
    deadline_s = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.001)


def feed(engine, records, picture=None):
    """Each frame once the one before is done with, so that none is skipped on a slow computer."""
    channel = engine.channels["front"]
    for record in records:
        if isinstance(record, Range):
            engine.add_range(record)
            continue
        done = channel.tracked + channel.problems().total()
        engine.add_shot(shot_of(record, picture))
        until(lambda done=done: channel.tracked + channel.problems().total() > done)


def start(images="none", **settings):
    cameras = {"front": {"image_topic": images, "detections_topic": "detections"}}
    results = Results()
    setup = LiveSetup(FusionNodeSettings(cameras=cameras, **settings))
    engine = LiveEngine(setup, results, results.faults.append)
    engine.ready.wait()
    return engine, results


def test_final_labels_are_those_that_a_recording_gets(yard):
    engine, results = start(fusion={"lag": 4})
    feed(engine, yard.records())
    engine.close()
    assert len(results.earlies) == len(results.finals) == 120
    for live, offline in zip(results.finals, yard.label(lag=4), strict=True):
        assert [(it.use, it.devices, it.track) for it in live.labels] == [
            (it.use, it.devices, it.track) for it in offline.labels
        ]
        assert np.allclose([it.xyxy for it in live.labels], [it.xyxy for it in offline.labels], atol=1e-3)
    assert (results.notices[0].state, results.notices[-1].state) == (RunState.RUNNING, RunState.COMPLETE)
    assert (results.notices[-1].last_index, set(results.notices[-1].offsets_m)) == (119, set(yard.anchors))


@pytest.mark.parametrize(("finished", "state"), [(True, RunState.COMPLETE), (False, RunState.INTERRUPTED)])
def test_a_replay_is_complete_only_if_its_bag_ended(yard, finished, state):
    engine, results = start(bag="drive")
    feed(engine, yard.records()[:100])
    if finished:
        engine.finish({"drawn"})
    engine.close()
    assert [notice.state for notice in results.notices if notice.last_index >= 0] == [state]


def test_finishing_one_run_does_not_end_the_next(yard):
    engine, results = start()
    frames = [record for record in yard.records() if not isinstance(record, Range)]
    later = [replace(frame, recording="next") for frame in frames[10:30]]
    feed(engine, frames[:10] + later[:10])
    engine.finish({"drawn"})
    feed(engine, later[10:])
    engine.close()
    ends = [(it.recording, it.last_index) for it in results.notices if it.state == RunState.COMPLETE]
    assert ends == [("drawn", 9), ("next", 29)]


def test_what_nobody_wants_is_not_made(yard):
    engine, results = start()
    results.wants = set()
    feed(engine, yard.records()[:200], Picture(pixels=np.zeros((540, 960, 3), np.uint8)))
    engine.close()
    assert engine.channels["front"].tracked > 30
    assert not results.earlies
    assert not results.finals


def test_a_detector_that_raises_costs_that_frame_only(yard, monkeypatch):
    monkeypatch.setattr(
        StoredProposer, "propose", lambda _, frame: 1 // (frame.index != 5) and frame.detections
    )
    engine, results = start()
    feed(engine, [record for record in yard.records() if record.stamp_ns < 10**9])
    assert engine.channels["front"].status(None).level == Level.WARN
    engine.close()
    assert [final.frame.index for final in results.finals] == [0, 1, 2, 3, 4, 6, 7, 8, 9]
    assert "ZeroDivisionError" in results.faults[0]


def test_labelling_goes_on_if_the_hindsight_process_is_killed(yard):
    engine, results = start()
    records = yard.records()
    feed(engine, records[:100])
    (hindsight,) = multiprocessing.active_children()
    hindsight.kill()
    until(lambda: results.faults)
    feed(engine, records[100:])
    engine.close()
    assert len(results.earlies) == 120
    assert results.finals[-1].frame.index == 119
    assert len(results.finals[-1].labels) == 3


@pytest.mark.parametrize(
    ("cost_s", "gap_s", "count", "kept"),
    [
        (0.003, 0.03, 30, 30),  # a hiccup
        (0.003, 0.1, 30, 13),  # a long stall
        (0.001, 0.002, 100, MOST_WAITING),  # a flood
        (0.1, 0.0, 30, 2),  # a burst for a slow detector
        (0.05, 0.03, 100, 1),  # a detector that will never catch up
    ],
)
def test_a_backlog_is_kept_only_as_far_as_it_can_be_worked_off_in_time(yard, cost_s, gap_s, count, kept):
    skipped, shot = (
        defaultdict(Setbacks),
        shot_of(next(it for it in yard.records() if not isinstance(it, Range))),
    )
    inbox = Inbox(0.25, skipped)
    for _ in range(5):
        inbox.took(cost_s)
    for index in range(count):
        inbox.put(replace(shot, index=index), index * gap_s)
    assert [it.index for it in iter(lambda: inbox.take(0), None)] == list(range(count - kept, count))
    assert skipped["front"].counts("frames").total() == count - kept


def test_a_busy_camera_does_not_starve_another(yard):
    shot = shot_of(next(it for it in yard.records() if not isinstance(it, Range)))
    inbox = Inbox(0.25, defaultdict(Setbacks))
    for camera in "aaab":
        inbox.put(replace(shot, camera=camera), 0)
    assert "".join(it.camera for it in iter(lambda: inbox.take(0), None)) == "abaa"


@pytest.mark.parametrize(
    ("file", "devices", "level"),
    [
        ("nvidia0", {"cpu"}, Level.WARN),
        ("nvgpu", {"cpu"}, Level.WARN),
        ("nvidia0", {"cuda"}, Level.OK),
        ("nvidia0", set(), Level.OK),
        ("null", {"cpu"}, Level.OK),
    ],
)
def test_a_gpu_that_the_model_leaves_unused_is_reported(tmp_path, file, devices, level):
    (tmp_path / file).touch()
    assert detector_status(devices, ["dog"], tmp_path).level == level


def test_classes_that_come_as_numbers_are_reported(tmp_path):
    assert "name 0, 2 in `class_names`" in detector_status(set(), ["2", "dog", "0"], tmp_path).message


@pytest.mark.skipif(not find_spec("ultralytics"), reason="needs the `train` extra")
def test_a_promoted_model_takes_over_and_is_rolled_back_between_two_frames(yard, tmp_path):
    from atia_core.detectors.quiet_ultralytics import YOLO

    YOLO("yolo11n.yaml").save(blind := tmp_path / "blind.pt")
    picture = Picture(pixels=np.zeros((540, 960, 3), np.uint8))
    frames = iter(record for record in yard.records() if not isinstance(record, Range))
    engine, results = start("images", fusion={"lag": 1})

    def sighted_after(change):
        change.result()
        feed(engine, [next(frames) for _ in range(8)], picture)
        until(lambda: len(results.earlies) == engine.channels["front"].tracked)
        return [sum(not label.filled for label in early.labels) for early in results.earlies[-8:]]

    assert sighted_after(engine.changeover.request(None)) == [3] * 8
    assert sighted_after(engine.changeover.request(blind)) == [0] * 8
    assert sighted_after(engine.changeover.request(tmp_path / "gone.pt")) == [0] * 8
    assert engine.changeover.status().level == Level.WARN and "gone.pt" in engine.changeover.status().message
    assert sighted_after(engine.changeover.request(None)) == [3] * 8
    engine.close()
    assert [final.frame.index for final in results.finals] == list(range(32))
    assert not results.faults


def test_a_model_in_service_that_cannot_be_loaded_leaves_the_configured_proposer_running(yard, tmp_path):
    (tmp_path / "best.pt").write_bytes(b"half a model")
    engine, results = start("images", promoted=tmp_path / "best.pt")
    feed(engine, yard.records()[:60], Picture(pixels=np.zeros((540, 960, 3), np.uint8)))
    engine.close()
    assert len(results.earlies[-1].labels) == 3
    assert "the configured proposer runs on" in engine.changeover.status().message


def test_a_vehicle_moves_and_a_pole_does_not(pole, vehicle):
    for world, moves in ((pole, False), (vehicle, True)):
        engine, _ = start()
        feed(engine, world.records()[:5])
        assert engine.moving == moves
        engine.close()


@pytest.mark.parametrize(("patient", "skipped"), [(False, 8), (True, 0)])
def test_frames_wait_out_a_change_of_models(yard, patient, skipped):
    setbacks = Setbacks()
    inbox, shot = (
        Inbox(0.25, {"front": setbacks}),
        shot_of(next(it for it in yard.records() if not isinstance(it, Range))),
    )
    for _ in range(3):
        inbox.took(0.1)
    for number in range(10):
        inbox.put(shot, number / 100, patient=patient)
    assert setbacks.counts("").total() == skipped


def test_the_vehicle_still_sees_at_once_whoever_opts_out(yard, tmp_path):
    (tmp_path / "policy.yaml").write_text("opt_out: [ann]")
    engine, results = start(policy=tmp_path / "policy.yaml", fusion={"lag": 4})
    records = yard.records()
    feed(engine, records[: len(records) // 2])
    channel = engine.channels["front"]
    channel.early.beliefs = {
        track: Belief(track, {device: 1.0}, 99.0) for track, device in enumerate(["ann", "bob"])
    }
    feed(engine, records[len(records) // 2 :])
    engine.close()
    assert [len(early.labels) for early in results.earlies] == [3] * 120
    assert {device for early in results.earlies for it in early.labels for device in it.devices} == {"bob"}
    assert {reading.device for reading in results.ranges} == {"bob", "behind"}
    assert [len(final.labels) for final in results.finals] == [2] * 120


def test_a_policy_that_cannot_be_read_stops_the_final_frames_and_not_the_early_labels(yard, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("opt_out: [ann")
    engine, results = start(policy=policy, fusion={"lag": 1})
    records = yard.records()
    feed(engine, records[: len(records) // 4])
    assert engine.discretion.status().level == Level.ERROR and not results.ranges
    policy.write_text("opt_out: [ann]")
    until(lambda: engine.discretion.status().level == Level.OK)
    feed(engine, records[len(records) // 4 :])
    engine.close()
    assert len(results.earlies) == 120
    assert results.finals[0].frame.index > 30 and results.finals[-1].frame.index == 119
    assert all(final.frame.masked for final in results.finals)


def test_radios_on_another_clock_mask_everything(yard, tmp_path):
    (tmp_path / "policy.yaml").write_text("opt_out: [ann]")
    engine, results = start(policy=tmp_path / "policy.yaml")
    engine.radios_sound = False
    feed(engine, yard.records()[:100])
    engine.close()
    assert {final.frame.masked for final in results.finals} == {1}
    assert "clock or unit is wrong" in engine.discretion.status().message


@pytest.mark.parametrize(("fusion", "looks"), [({}, range(120, 121)), ({"key_frames": True}, range(20, 40))])
def test_a_live_model_looks_at_every_frame_unless_it_is_told_not_to(yard, monkeypatch, fusion, looks):
    looked = []
    monkeypatch.setattr(StoredProposer, "runtime", "drawn")
    monkeypatch.setattr(
        StoredProposer, "propose", lambda _, frame: looked.append(frame.index) or frame.detections
    )
    engine, results = start(fusion=fusion)
    feed(engine, yard.records())
    engine.close()
    assert len(looked) in looks
    for early in results.earlies[10:]:
        truth = yard.box(yard.ann, early.frame.t_s)
        assert iou(as_boxes(early.labels).xyxy, truth[None]).max() > 0.6
