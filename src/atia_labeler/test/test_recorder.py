import os
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from rosbags.rosbag2 import Reader

from atia_core.boxes import Boxes
from atia_core.health import Level
from atia_core.picture import Picture
from atia_core.recordings import open_recording
from atia_core.records import Arrival, RunNotice, RunState
from atia_core.rig import Rig
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.live.budget import size_of
from atia_labeler.live.recorder import Recorder
from atia_labeler.live.switch import Switch
from atia_labeler.settings import LabelerNodeSettings

NOISE = Picture(pixels=np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)).compressed()
SEEN = Boxes(np.array([[20.0, 60, 50, 140]]), np.array([0.75]), np.array(["person"], dtype=object))


def start(street, **recorder):
    return Recorder(LabelerNodeSettings(dataset=street.folder, recorder=recorder), street.pseudonyms)


def feed(recorder, street, indices, recording="drive", camera="front"):
    for index in indices:
        final, arrival = street.frame(index), Arrival("optical", "odom", time.time_ns())
        frame = replace(
            final.frame, recording=recording, camera=camera, picture=NOISE, detections=SEEN, arrival=arrival
        )
        recorder.add(replace(final, frame=frame), index - 1)


def end(recorder, last_index, recording="drive"):
    recorder.runs.note(RunNotice(recording, "front", "drive", RunState.COMPLETE, last_index, {}, {}, {}))
    recorder.keep_house()


def stored(street, recording="drive"):
    with open_dataset(street.folder) as dataset:
        frames = [frame for run, frame in dataset.every_frame() if run.recording == recording]
    assert all(frame.image.exists() for frame in frames)
    return [frame.frame.index for frame in frames]


def bagged(street):
    """The frames' indices, by their stamps. Both readers must agree, and find nothing amiss."""
    (bag,) = (street.folder / "bags").iterdir()
    with open_recording(bag) as recording, Reader(bag) as reader:
        frames = list(recording.frames())
        assert not recording.problems
        assert reader.topics["/front/labels"].msgcount == len(frames)
    return [(frame.stamp_ns - street.frame(0).frame.stamp_ns) // 200_000_000 for frame in frames]


def test_the_training_bag_gives_back_what_the_engine_was_given(street):
    recorder = start(street, split_s=2)
    feed(recorder, street, range(25))
    recorder.close()
    (bag,) = (street.folder / "bags").iterdir()
    assert len(list(bag.glob("*.mcap"))) == 3
    assert bagged(street) == stored(street) == list(range(25))

    for part, first in ((bag, 0), (next(bag.glob("*_10.mcap")), 10)):
        with open_recording(part) as recording:
            frame, original = next(recording.frames()), street.frame(first)
            assert recording.fixed_camera
            assert set(original.ranges) <= set(recording.ranges())
        assert (frame.lens, frame.height_m, frame.picture.jpeg()) == (original.frame.lens, 2, NOISE.jpeg())
        assert frame.world_from_camera == pytest.approx(original.frame.world_from_camera)
        assert frame.detections.xyxy == pytest.approx(SEEN.xyxy)


def test_the_training_bag_keeps_the_stamps_that_a_rigs_clock_corrects(street):
    recorder = start(street)
    recorder.runs.note(
        RunNotice("drive", "front", "drive", RunState.RUNNING, -1, {"rig_clock_offset_s": -0.4}, {}, {})
    )
    feed(recorder, street, range(5))
    recorder.close()
    (bag,) = (street.folder / "bags").iterdir()
    with open_recording(bag, rig=Rig(clock={"offset_s": -0.4})) as recording:
        assert set(recording.ranges()) == {it for index in range(5) for it in street.frame(index).ranges}


@pytest.mark.parametrize("disk_delay_s", [0, 0.05])
def test_at_the_budget_it_stops_says_so_and_deletes_nothing(street, monkeypatch, disk_delay_s):
    monkeypatch.setattr(os, "fsync", lambda file: time.sleep(disk_delay_s))
    recorder = start(street, budget_gb=0.008)
    feed(recorder, street, range(100))
    status = recorder.status()
    assert (status.level, "budget of 0.008 GB is spent" in status.message) == (Level.ERROR, True)
    recorder.close()
    assert bagged(street) == stored(street) == list(range(recorder.stored))
    assert 5e6 < size_of(street.folder) < 8e6
    assert recorder.missed.counts("").total() == 100 - recorder.stored


def test_it_leaves_the_disk_its_reserve(street):
    recorder = start(street, keep_free_gb=shutil.disk_usage(street.folder.parent).total / 1e9)
    feed(recorder, street, range(3))
    assert "GB free" in recorder.status().message
    recorder.close()
    assert not street.folder.exists()


def test_deleting_the_oldest_spares_what_was_labelled_from_recordings(street):
    street.store(street.frames(10))
    recorder = start(street, budget_gb=0.01, when_full="delete_oldest", split_s=2)
    feed(recorder, street, range(15), "earlier")
    end(recorder, 14, "earlier")
    feed(recorder, street, range(100))
    assert recorder.status().level == Level.OK
    recorder.close()
    assert stored(street, "digest") == list(range(10))
    assert not stored(street, "earlier")
    assert bagged(street) == stored(street) == list(range(stored(street)[0], 100))
    assert len(stored(street)) >= 10
    assert len(list(street.folder.rglob("*.jpg"))) == 10 + len(stored(street))
    assert size_of(street.folder) < 10e6


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_kill_the_open_split_is_saved_and_the_run_goes_on(street):
    if not (child := os.fork()):
        recorder = start(street, split_s=8)
        feed(recorder, street, range(70))
        recorder.keep_house()
        feed(recorder, street, range(70, 73))
        os._exit(0)
    os.waitpid(child, 0)
    start(street).close()
    assert stored(street) == list(range(70))
    assert len(list(street.folder.rglob("*.jpg"))) == 70
    saved = bagged(street)
    assert saved == list(range(len(saved)))
    assert len(saved) > 55

    recorder = start(street, split_s=8)
    feed(recorder, street, range(50, 90))
    recorder.close()
    assert bagged(street) == stored(street) == list(range(90))


def test_a_run_is_complete_only_once_its_last_frame_is_in_and_spares_the_other_cameras(street):
    recorder = start(street)
    feed(recorder, street, range(3))
    end(recorder, 4)
    feed(recorder, street, [3, 4])
    feed(recorder, street, [0], camera="rear")
    recorder.close()
    with open_dataset(street.folder) as dataset:
        runs = [(run.camera, run.complete, dataset.span(run).frames) for run in dataset.runs()]
    assert runs == [("front", True, 5), ("rear", False, 1)]


def test_frames_lost_on_the_way_are_reported(street):
    recorder = start(street)
    feed(recorder, street, [0, 1, 5])
    assert recorder.status().level == Level.WARN
    assert recorder.missed.counts("").total() == 3
    recorder.close()


def test_a_dataset_that_is_in_use_is_taken_over_once_it_is_free(street):
    with street.writer():
        recorder = start(street)
        assert "another Atia process" in recorder.status().message
    recorder.resume()
    feed(recorder, street, range(2))
    recorder.close()
    assert stored(street) == [0, 1]


def test_a_stop_holds_when_the_clock_is_set_back(monkeypatch):
    switch, now_ns = Switch(on=True), time.time_ns()
    switch.set(False)
    monkeypatch.setattr(time, "time_ns", lambda: now_ns - 10**12)
    assert not switch.was_on(now_ns - 10**12 - 10**9)
