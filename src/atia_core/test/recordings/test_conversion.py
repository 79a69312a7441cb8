import errno
import sqlite3

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from atia_core.errors import InputError
from atia_core.pseudonyms import Pseudonyms
from atia_core.recordings import open_recording
from atia_core.recordings.convert import convert_recording


def convert(drive, bag, conceal=str, **options):
    with open_recording(drive.path) as recording:
        convert_recording(recording, bag, conceal, **options)
    return bag


CHANGES = {
    "moving": lambda drive: None,
    "fixed": lambda drive: drive.edit("poses.csv", lambda lines: lines[:1]),
    "no video": lambda drive: (drive.path / "video.mp4").unlink(),
    "no detections": lambda drive: (drive.path / "detections.csv").unlink(),
    "no height": lambda drive: drive.replace("camera.yaml", "height_m: 1.5", ""),
    "poses off the frames": lambda drive: drive.scale("poses.csv", 0, 1.3, shift=-0.33),
    "poses that stop": lambda drive: drive.edit("poses.csv", lambda lines: lines[:13]),
    "fisheye": lambda drive: drive.replace("camera.yaml", "plumb_bob", "equidistant"),
    "silent radios": lambda drive: drive.edit("ranges.csv", lambda lines: []),
    "anchor named world": lambda drive: [
        drive.replace(f"{n}.csv", "roof", "world") for n in ("anchors", "ranges")
    ],
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_folder_and_its_bag_tell_the_engine_the_same(change, drive, play, tmp_path):
    change(drive)
    folder, bag = play(drive), play(convert(drive, tmp_path / "bag"))
    assert bag.facts() == folder.facts()
    assert bag.problems == folder.problems
    for name in ("fixed_camera", "frame_count", "has_pictures", "has_detections"):
        assert getattr(bag.recording, name) == getattr(folder.recording, name)
    for ours, theirs in zip(folder.frames, bag.frames, strict=True):
        assert (
            not ours.picture or np.abs(ours.picture.pixels() - theirs.picture.pixels().astype(int)).max() <= 2
        )


@pytest.mark.parametrize(("name", "storage"), [("b.mcap", "mcap"), ("b.db3", "mcap"), ("b.v2", "sqlite3")])
def test_bag_may_be_a_bare_file_or_sqlite(name, storage, drive, play, tmp_path):
    assert play(convert(drive, tmp_path / "out" / name, storage=storage)).facts() == play(drive).facts()
    assert [path.name for path in (tmp_path / "out").iterdir()] == [name]


def test_other_readers_can_decode_every_message_from_the_bag_alone(converted):
    with AnyReader([converted]) as reader:
        decoded = [reader.deserialize(data, on.msgtype) for on, _, data in reader.messages()]
        durability = {on.topic: on.ext.offered_qos_profiles[0].durability.name for on in reader.connections}
    with (converted / "bag.mcap").open("rb") as file:
        stamps = [message.log_time for _, _, message in make_reader(file).iter_messages(log_time_order=False)]
    assert len(decoded) == len(stamps) == 64 + 3 * 12 + 23 + 1
    assert stamps == sorted(stamps)
    assert [topic for topic, kind in durability.items() if kind == "TRANSIENT_LOCAL"] == ["/tf_static"]


def test_no_hardware_address_reaches_the_bag(drive, play, tmp_path):
    conceal = Pseudonyms(bytes(32)).conceal
    drive.replace("ranges.csv", "tag1", "a4:c3:f0:85:ac:2d")
    for name in ("anchors.csv", "ranges.csv"):
        drive.replace(name, "roof", "A4C3F0112233")
    bag = convert(drive, tmp_path / "bag", conceal)
    for path in bag.iterdir():
        assert not any(start in path.read_bytes().lower() for start in (b"a4:c3", b"a4c3f0", b"a4_c3"))
    assert {reading.device for reading in play(bag).ranges} == {"tag0", "tag2", conceal("a4:c3:f0:85:ac:2d")}
    assert play(bag).ranges[1].anchor_xyz == pytest.approx(play(drive).ranges[1].anchor_xyz)


def test_nothing_is_overwritten(drive):
    with pytest.raises(InputError, match="exists already"):
        convert(drive, drive.path)


def test_sqlite_is_not_written_to_a_path_that_it_would_misread(drive, tmp_path):
    with pytest.raises(InputError, match="cannot hold"):
        convert(drive, tmp_path / "run #2.db3")


@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full"), sqlite3.OperationalError()]
)
def test_failed_conversion_leaves_nothing_behind(error, drive, tmp_path):
    def fail(done, total):
        if done == 5:
            raise error

    with pytest.raises((KeyboardInterrupt, InputError)):
        convert(drive, tmp_path / "bag", on_progress=fail)
    assert list(tmp_path.iterdir()) == [drive.path]
