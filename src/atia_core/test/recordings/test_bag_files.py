"""Ways of storing the same messages, whole and damaged."""

import random
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from atia_core.errors import InputError
from atia_core.recordings import RecordingSettings, survey_recording
from atia_core.recordings.description import describe
from atia_core.recordings.storage.base import CUT_SHORT, DAMAGED
from atia_core.recordings.storage.compression import ZSTD_MAGIC
from atia_core.recordings.storage.parts import Parts

OTHER_PEOPLES_BAGS = Path(__file__).parents[5] / "shared" / "bags"
MISSING = "messages that the bag promises but lacks"

STORED = {
    "mcap": lambda tape, at: tape.rosbag2(at / "bag"),
    "mcap, zstd file": lambda tape, at: tape.rosbag2(at / "bag", "MCAP", "FILE"),
    "mcap, zstd messages": lambda tape, at: tape.rosbag2(at / "bag", "MCAP", "MESSAGE"),
    "mcap, zstd chunks": lambda tape, at: tape.mcap(at / "bag.mcap", "ZSTD"),
    "mcap, lz4 chunks": lambda tape, at: tape.mcap(at / "bag.mcap", "LZ4"),
    "mcap, plain chunks": lambda tape, at: tape.mcap(at / "no suffix"),
    "mcap, no chunks": lambda tape, at: tape.mcap(at / "bag.mcap", use_chunking=False),
    "sqlite3": lambda tape, at: tape.rosbag2(at / "bag", "SQLITE3"),
    "sqlite3, bare": lambda tape, at: (tape.rosbag2(at / "bag", "SQLITE3") / "bag.db3").rename(
        at / "#1?.db3"
    ),
    "sqlite3, zstd file": lambda tape, at: tape.rosbag2(at / "bag", "SQLITE3", "FILE"),
    "sqlite3, zstd messages": lambda tape, at: tape.rosbag2(at / "bag", "SQLITE3", "MESSAGE"),
    "named by its metadata": lambda tape, at: tape.rosbag2(at / "bag") / "metadata.yaml",
}


def messages(path):
    with closing(Parts(path)) as parts:
        return [parts.read(part, entry.address) for part, entry in parts.entries()], +parts.problems


@pytest.mark.parametrize("store", STORED.values(), ids=STORED)
def test_every_storage_gives_the_same_recording(store, tape, converted, play, tmp_path):
    played, reference = play(store(tape, tmp_path)), play(converted)
    assert played.facts() == reference.facts()
    assert played.recording.identity == reference.recording.identity
    assert [f.picture.jpeg() for f in played.frames] == [f.picture.jpeg() for f in reference.frames]
    assert not played.problems


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_ros1_bag_gives_the_same_recording(compression, tape, converted, play, tmp_path):
    played = play(tape.rosbag1(tmp_path / "drive.bag", compression))
    assert played.facts() == play(converted, detections_topic="none").facts()
    assert not played.problems


@pytest.fixture
def split(tape, tmp_path):
    """In twelve files, so that 10 must follow 9."""
    folder = tape.rosbag2(tmp_path / "drive")
    (folder / "drive.mcap").unlink()
    for part in range(12):
        type(tape)(tape[part * 12 : part * 12 + 12]).mcap(folder / f"drive_{part}.mcap")
    listing = "\n  ".join(f"- drive_{part}.mcap" for part in range(12))
    metadata = folder / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("- drive.mcap", listing))
    return folder


def test_split_bag_is_one_recording_even_without_its_metadata(split, converted, play):
    assert play(split).facts() == play(converted).facts()
    assert not play(split).problems
    (split / "metadata.yaml").write_text("")
    (split / "drive_12.mcap").touch()
    played = play(split)
    assert played.facts() == play(converted).facts()
    assert sorted(played.problems) == [
        CUT_SHORT,
        "bag without a readable metadata.yaml (its files were read directly)",
    ]


def test_lost_file_is_never_silent(split, play):
    (split / "drive_5.mcap").unlink()
    problems = play(split).problems
    assert (problems[MISSING], problems["files that metadata.yaml lists but the bag lacks"]) == (12, 1)


def test_unrelated_bags_in_a_folder_are_not_merged(tape, refusal, tmp_path):
    tape.mcap(tmp_path / "monday.mcap")
    tape.mcap(tmp_path / "tuesday.mcap")
    assert "several bags (monday, tuesday)" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "no such file"), (".", "not a recording"), ("clip.mp4", "as video.mp4")]
)
def test_what_is_no_recording_is_told_so(name, cause, refusal, tmp_path):
    (tmp_path / "clip.mp4").write_bytes(b"x" * 99)
    assert cause in refusal(tmp_path / name)


UNCOMPRESSED = {
    "mcap": lambda tape, at: tape.mcap(at / "bag.mcap"),
    "mcap, one chunk": lambda tape, at: tape.rosbag2(at / "bag") / "bag.mcap",
    "mcap, no chunks": lambda tape, at: tape.mcap(at / "bag.mcap", use_chunking=False),
    "ros1": lambda tape, at: tape.rosbag1(at / "drive.bag"),
}


@pytest.mark.parametrize("store", UNCOMPRESSED.values(), ids=UNCOMPRESSED)
def test_bag_cut_at_any_byte_yields_every_whole_message(store, tape, tmp_path):
    path = store(tape, tmp_path)
    data, (whole, _) = path.read_bytes(), messages(path)
    ends = [0]
    for message in whole:
        ends.append(data.index(message, ends[-1]) + len(message))
    for cut in [*random.Random(2).sample(range(ends[-1]), 60), ends[40] - 1, ends[40], ends[-1]]:
        path.write_bytes(data[:cut])
        assert messages(path) == (whole[: sum(end <= cut for end in ends[1:])], {CUT_SHORT: 1})


@pytest.mark.parametrize("compression", ["ZSTD", "LZ4"])
def test_compressed_chunks_before_a_cut_are_all_read(compression, tape, tmp_path):
    path = tape.mcap(tmp_path / "bag.mcap", compression)
    data, (whole, _) = path.read_bytes(), messages(path)
    counts = []
    for cut in range(50, len(data), len(data) // 40):
        path.write_bytes(data[:cut])
        found, problems = messages(path)
        assert found == whole[: len(found)] and problems[CUT_SHORT] == 1
        counts.append(len(found))
    assert counts == sorted(counts) and counts[-1] == len(whole) and len(set(counts)) > 5


def add_noise(tape, count, size):
    rng, first = random.Random(3), tape[0]
    for n in range(count):
        data = b"\0\1\0\0" + rng.randbytes(rng.randrange(20, size))
        tape.append(type(first)("/noise", first.log_ns + n * 10**6, data, "std_msgs/msg/String"))


@pytest.mark.parametrize("compression", ["FILE", "STORAGE"])
def test_cut_zstd_stream_yields_all_but_its_last_block(compression, tape, tmp_path):
    add_noise(tape, 90, 20_000)
    folder = tape.rosbag2(tmp_path / "bag", "MCAP", compression)
    (whole, _), (path,) = messages(folder), folder.glob("bag.*")
    kept = path.stat().st_size * 2 // 3
    path.write_bytes(path.read_bytes()[:kept])
    found, problems = messages(folder)
    assert found == whole[: len(found)]
    assert sum(map(len, found)) > kept - 128 * 1024 - 20_000
    assert problems == {CUT_SHORT: 1, MISSING: len(whole) - len(found)}


def test_cut_sqlite_bag_yields_every_row_whose_pages_are_there(tape, tmp_path):
    add_noise(tape, 1500, 3000)  # Enough leaves for SQLite to move the interior pages to the end.
    path = tape.rosbag2(tmp_path / "bag", "SQLITE3") / "bag.db3"
    data, (whole, _) = path.read_bytes(), messages(path)
    pages = {message: data.index(message) // 4096 + 1 for message in whole if len(message) < 4000}
    for cut in [*random.Random(4).sample(range(40_000, len(data)), 4), 4096 * 100]:
        path.write_bytes(data[:cut])
        found, problems = messages(path)
        assert {message for message, page in pages.items() if page * 4096 <= cut} <= set(found) <= set(whole)
        assert len(found) == len(set(found)) and problems == {CUT_SHORT: 1}


def test_cut_sqlite_bag_yields_messages_that_span_pages(tape, tmp_path):
    add_noise(tape, 30, 60_000)
    path = tape.rosbag2(tmp_path / "bag", "SQLITE3") / "bag.db3"
    data, (whole, _) = path.read_bytes(), messages(path)
    large = [message for message in whole if len(message) > 10_000]
    path.write_bytes(data[: data.index(large[15][-5000:][:8])])
    assert [message for message in messages(path)[0] if len(message) > 10_000] == large[:15]


def test_messages_still_in_the_write_ahead_log_are_read_and_the_bag_is_left_untouched(tape, tmp_path):
    folder = tape.rosbag2(tmp_path / "bag", "SQLITE3")
    with closing(sqlite3.connect(folder / "bag.db3")) as recorder:
        recorder.executescript(
            "PRAGMA journal_mode = WAL; INSERT INTO messages VALUES (999, 1, 5, x'0001ff')"
        )
        after_power_loss = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
    before = {path: path.read_bytes() for path in after_power_loss.iterdir()}
    assert messages(after_power_loss)[0][-1] == b"\0\1\xff"
    assert {path: path.read_bytes() for path in after_power_loss.iterdir()} == before


def test_ros1_bag_whose_recorder_was_killed_is_read_without_an_index(tape, tmp_path):
    path = tape.rosbag1(tmp_path / "drive.bag")
    (whole, _), data = messages(path), bytearray(path.read_bytes())
    index_at = data.index(b"index_pos=") + 10
    data[index_at : index_at + 8] = bytes(8)
    size_at = data.rindex(b"compression=none")
    size_at = data.index(b"size=", size_at - 20) + 5
    header_end = max(size_at + 4, data.rindex(b"compression=none") + 16)
    data[size_at : size_at + 4] = data[header_end : header_end + 4] = bytes(4)
    path.write_bytes(data[: data.rindex(whole[-1]) + len(whole[-1])])
    assert messages(path) == (whole, {CUT_SHORT: 1})


def test_tail_of_zeros_is_a_cut(tape, tmp_path):
    path = tape.mcap(tmp_path / "bag.mcap", use_chunking=False)
    data, (whole, _) = path.read_bytes(), messages(path)
    path.write_bytes(data[: data.index(whole[50]) + len(whole[50])] + bytes(9000))
    assert messages(path) == (whole[:51], {CUT_SHORT: 1})


def test_damaged_chunk_costs_only_its_own_messages(tape, tmp_path):
    path = tape.mcap(tmp_path / "bag.mcap", "ZSTD")
    data, (whole, _) = bytearray(path.read_bytes()), messages(path)
    third = [match.start() for match in re.finditer(re.escape(ZSTD_MAGIC), data)][2]
    data[third + 40 : third + 60] = bytes(20)
    path.write_bytes(data)
    found, problems = messages(path)
    assert set(found) < set(whole) and found[-1] == whole[-1]
    assert problems == {DAMAGED: 1, MISSING: len(whole) - len(found)}


@pytest.mark.parametrize(
    "store", [*UNCOMPRESSED.values(), STORED["sqlite3, bare"], STORED["mcap, lz4 chunks"]]
)
def test_random_damage_never_causes_a_traceback(store, tape, play, tmp_path):
    path, rng = store(tape, tmp_path), random.Random(5)
    data = path.read_bytes()
    for _ in range(15):
        damaged = bytearray(data)
        for at in rng.sample(range(len(data)), 12):
            damaged[at] = rng.randrange(256)
        path.write_bytes(damaged)
        with suppress(InputError):
            play(path)


@pytest.mark.skipif(not OTHER_PEOPLES_BAGS.exists(), reason="needs other people's bags in ../shared/bags")
class TestOtherPeoplesBags:
    @pytest.mark.parametrize(
        ("name", "count", "said"),
        [
            ("rosbag2_jazzy_mcap", 20, "no images"),
            ("rosbag2_foxy_sqlite3", 7, "test_msgs/msg/Arrays"),
            ("ros2bag_tools_images_sqlite3", 3, "no camera info for /image"),
            ("rosbags_rs_alltypes_mcap", 188, "set `image_topic`"),
            ("evo_tf_sqlite3", 518, "odom -> base_footprint (moves)"),
            ("ros1_fiducials_camera", 16, "1280 x 960 px"),
        ],
    )
    def test_every_message_is_found_and_what_is_lacking_is_said(self, name, count, said):
        with survey_recording(OTHER_PEOPLES_BAGS / name) as recording:
            assert sum(stream.entries for stream in recording.source.streams) == count
            assert said in "\n".join([*describe(recording), *recording.faults])
            assert not recording.problems

    def test_jpeg_spelt_jpg_is_decoded(self):
        with survey_recording(OTHER_PEOPLES_BAGS / "ros1_fiducials_camera") as recording:
            (exposure,) = recording.source.exposures(0)
        assert exposure.picture.pixels().shape == (960, 1280, 3)

    @pytest.mark.parametrize("topic", ["image", "compressed_image"])
    def test_images_that_cannot_be_decoded_are_a_fault(self, topic):
        settings = RecordingSettings(image_topic=f"/test/sensor_msgs/{topic}")
        with survey_recording(OTHER_PEOPLES_BAGS / "rosbags_rs_alltypes_mcap", settings) as recording:
            assert any("cannot be decoded" in fault for fault in recording.faults)

    def test_mcap_that_is_not_ros_is_refused(self, refusal):
        assert "not a ROS bag: its messages are json" in refusal(
            OTHER_PEOPLES_BAGS / "lichtblick_foxglove_json_mcap"
        )
