import math
import random
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

from atia_core.poses import BODY_FROM_OPTICAL, Pose
from atia_core.recordings import open_recording
from atia_core.records import Frame


def brightness(frames):
    return [round(frame.picture.pixels().mean() / 20) for frame in frames]


def test_frames_carry_their_time_pose_height_picture_and_boxes(drive, play):
    played = play(drive)
    frame = played.frames[5]
    assert (frame.camera, frame.index, frame.t_s, frame.height_m) == ("front", 5, 1.0, 1.5)
    assert (frame.lens.fx, frame.lens.fy, frame.lens.distortion) == (150, 152, (-0.1, 0.01, 0, 0, 0))
    assert frame.world_from_camera[:3, 3] == pytest.approx([2, 0, 4.5])
    down, left = math.radians(5), 0.1
    view = [math.cos(down) * math.cos(left), math.cos(down) * math.sin(left), -math.sin(down)]
    assert frame.world_from_camera[:3, 2] == pytest.approx(view)
    assert frame.detections.xyxy.tolist() == [[15.1, 20.2, 35.3, 80.7]]
    assert played.frames[2].detections.names.tolist() == ["car", "person"]
    assert len(played.frames[4].detections) == 0
    assert brightness(played.frames) == list(range(12))
    assert played.recording.frame_count == 12
    assert not played.recording.fixed_camera
    assert not played.problems


def test_ranges_come_in_order_among_the_frames_and_around_them(drive, play):
    drive.edit("ranges.csv", lambda lines: ["-31,pole,early,1", *lines, "33,pole,late,1"])
    played = play(drive)
    stamps = [record.stamp_ns for record in played.records]
    assert stamps == sorted(stamps)
    assert len(played.ranges) == 64
    assert played.ranges[0][1:] == ("pole", "tag0", 5.0, (10, 4, 3), -50, None)
    assert played.ranges[0].stamp_ns - played.frames[0].stamp_ns == -480_000_000


def test_riding_anchor_is_where_the_camera_was_at_each_reading(drive, play):
    played = play(drive)
    for reading in (reading for reading in played.ranges if reading.anchor == "roof"):
        t_s = min(max((reading.stamp_ns - played.frames[0].stamp_ns) / 1e9, 0), 2.2)
        assert reading.anchor_xyz == pytest.approx(drive.body(t_s).apply((-1, -0.5, 0.25)))


def test_order_of_rows_changes_nothing(drive, play):
    before = play(drive)
    for name in ("ranges.csv", "poses.csv", "detections.csv", "anchors.csv"):
        drive.edit(name, lambda lines: random.Random(1).sample(lines, len(lines)))
    after = play(drive)
    assert after.facts() == before.facts()
    assert after.recording.identity == before.recording.identity
    assert list(after.problems) == ["ranges out of order (sorted and used)"]


def test_files_saved_by_a_german_spreadsheet_are_the_same_recording(drive, play):
    before = play(drive)
    for path in drive.path.glob("*.csv"):
        text = path.read_text().replace(",", ";").replace(".", ",").replace("\n", ";;\r\n")
        path.write_bytes(f"\ufeffTabelle 1;;\r\n{text};;;\r\n".encode())
    after = play(drive)
    assert after.facts() == before.facts()
    assert after.recording.identity == before.recording.identity


def test_case_of_file_names_makes_no_difference(drive, play):
    before = play(drive)
    for path in list(drive.path.iterdir()):
        path.rename(path.with_name(path.name.upper()))
    assert play(drive).facts() == before.facts()


def known_by(drive):
    with open_recording(drive.path) as recording:
        return {"identity": recording.identity, **recording.digests()}


@pytest.mark.parametrize(
    ("change", "noticed"),
    [
        (lambda d: setattr(d, "path", d.path.rename(d.path.with_name("moved"))), set()),
        (
            lambda d: d.edit("poses.csv", lambda lines: [line.replace(".0,", ",") for line in lines[::-1]]),
            set(),
        ),
        (lambda d: d.replace("camera.yaml", "height_m: 1.5", "height_m: 1.6"), {"calibration"}),
        (lambda d: d.replace("camera.yaml", "152", "153"), {"calibration"}),
        (lambda d: d.replace("camera.yaml", "fps: 5", "fps: 6"), {"calibration"}),
        (lambda d: d.replace("poses.csv", "1.1,2.2,", "1.1,2.3,"), {"poses", "anchors"}),
        (lambda d: d.replace("anchors.csv", "10,4,3", "10,4,2"), {"anchors"}),
        (lambda d: d.replace("ranges.csv", ",5.125,", ",5.25,"), {"ranges"}),
        (lambda d: d.replace("detections.csv", "0.95", "0.94"), {"detections"}),
        (lambda d: d.replace("detections.csv", "car", "cyclist"), {"detections"}),
        (lambda d: d.film(count=13), {"identity"}),
    ],
)
def test_identity_follows_the_video_and_every_correction_is_noticed(drive, change, noticed):
    before = known_by(drive)
    change(drive)
    assert {part for part, digest in known_by(drive).items() if digest != before[part]} == noticed


def test_without_a_video_the_detections_give_the_identity(drive):
    (drive.path / "video.mp4").unlink()
    before = known_by(drive)["identity"]
    drive.replace("ranges.csv", ",5.125,", ",5.25,")
    assert known_by(drive)["identity"] == before
    drive.replace("detections.csv", "0.95", "0.94")
    assert known_by(drive)["identity"] != before


def test_name_that_a_spreadsheet_spoilt_is_refused_however_few_its_readings(drive, refusal):
    original = (drive.path / "ranges.csv").read_bytes()
    for name, cause in (("Jörg".encode("cp1252"), "`CSV UTF-8`"), (b"1.12233E+11", "as text")):
        (drive.path / "ranges.csv").write_bytes(original + b"1,pole,%s,5\n" % name)
        assert "ranges.csv, line 66: `device`" in refusal(drive) and cause in refusal(drive)


def test_anchors_address_matches_in_any_spelling(drive, play, refusal):
    drive.replace("ranges.csv", "pole", "DE:CA:01:30:C9:A1")
    drive.replace("anchors.csv", "pole", "deca0130c9a1")
    assert play(drive).ranges[0].anchor_xyz == (10, 4, 3)
    before = known_by(drive)
    drive.replace("ranges.csv", "DE:CA:01:30:C9:A1", "de_ca_01_30_c9_a1")
    assert known_by(drive) == before
    anchors = {"de-ca-01-30-c9-a1": {"parent": "world", "xyz": (1, 2, 3)}}
    played = play(drive, rig={"anchors": anchors})
    assert (played.ranges[0].anchor_xyz, played.problems) == ((1, 2, 3), {})
    assert "twice" in refusal(drive, rig={"anchors": anchors | {"deca.0130.c9a1": {}}})


def test_without_a_video_the_poses_say_how_many_frames_there_are(drive, play):
    (drive.path / "video.mp4").unlink()
    played = play(drive)
    assert [(frame.index, frame.picture) for frame in played.frames] == [(n, None) for n in range(12)]
    assert len(played.frames[11].detections) == 0
    assert not played.recording.has_pictures


def test_without_detections_frames_say_that_nobody_looked(drive, play):
    (drive.path / "detections.csv").unlink()
    assert {frame.detections for frame in play(drive).frames} == {None}


def test_one_pose_is_a_fixed_camera(drive, play):
    drive.edit("poses.csv", lambda lines: lines[:1])
    played = play(drive)
    assert played.recording.fixed_camera
    assert len(played.frames) == 12


@pytest.mark.parametrize(
    ("name", "codec"), [("video.mp4", "mp4v"), ("video.avi", "MJPG"), ("video.mkv", "mp4v")]
)
def test_resuming_gives_the_same_frames_as_reading_through(drive, play, name, codec):
    drive.film(name, count=60, codec=codec)
    drive.edit("poses.csv", lambda lines: lines[:1])
    whole = play(drive).frames
    for start in (1, 17, 41, 59, 60):
        resumed = play(drive, from_index=start).frames
        assert [(f.index, f.stamp_ns) for f in resumed] == [(f.index, f.stamp_ns) for f in whole[start:]]
        assert brightness(resumed) == brightness(whole[start:])


def test_video_cut_short_gives_its_frames_counts_the_rest_and_prints_nothing(drive, play, capfd):
    drive.film("video.avi", codec="MJPG")
    data = (drive.path / "video.avi").read_bytes()
    (drive.path / "video.avi").write_bytes(data[: data.rindex(b"\xff\xd8", 0, data.rindex(b"\xff\xd8")) - 8])
    played = play(drive)
    assert brightness(played.frames) == list(range(10))
    assert played.problems == {"frames that the video promises but lacks": 2}
    assert capfd.readouterr().err == ""


def test_frames_after_a_damaged_one_keep_their_numbers(drive, play):
    drive.film("video.avi", codec="MJPG")
    pieces = (drive.path / "video.avi").read_bytes().split(b"\xff\xd8")
    end = pieces[6].rindex(b"\xff\xd9")
    pieces[6] = bytes(end) + pieces[6][end:]
    (drive.path / "video.avi").write_bytes(b"\xff\xd8".join(pieces))
    played = play(drive)
    assert [frame.index for frame in played.frames] == brightness(played.frames) == [*range(5), *range(6, 12)]
    assert played.problems == {"video frames that cannot be decoded": 1}


def test_scaled_video_gets_a_scaled_lens(drive, play):
    drive.film(size=(320, 240))
    lens = play(drive).frames[0].lens
    assert (lens.width, lens.fx, lens.cx) == (320, 300, 160.5)


def test_bad_readings_reach_the_screen_and_a_garbled_line_is_counted(drive, play):
    bad = ["1.001,pole,a,-2", "1.002,pole,a,NaN", "1.003,pole,a,", "1.004,pole,a,8000", "2.7,po"]
    drive.edit("ranges.csv", lambda lines: lines + bad)
    played = play(drive)
    assert (
        str([reading.range_m for reading in played.ranges if reading.device == "a"])
        == "[-2.0, nan, nan, 8000.0]"
    )
    assert [count for problem, count in played.problems.items() if "line 70" in problem] == [1]


def test_frames_far_from_any_pose_are_skipped_and_counted(drive, play):
    drive.edit("poses.csv", lambda lines: lines[:13])
    played = play(drive)
    assert [frame.index for frame in played.frames] == list(range(8))
    assert played.problems == {"frames skipped for want of a camera pose": 4}


def test_gap_in_the_poses_is_bridged_only_up_to_the_limit(drive, play):
    drive.edit("poses.csv", lambda lines: lines[:5] + lines[16:])
    assert len(play(drive).frames) == 12
    assert [frame.index for frame in play(drive, max_pose_gap_s=1).frames] == [0, 1, 2, 3, 7, 8, 9, 10, 11]


def test_clock_offset_that_the_error_suggests_is_the_fix(drive, play, refusal):
    before = play(drive)
    drive.scale("ranges.csv", 0, 1, shift=3600)
    assert "`range_clock_offset_s` to about -3599.52" in refusal(drive)
    assert play(drive, range_clock_offset_s=-3600).facts() == before.facts()


@pytest.mark.parametrize("pitch_deg", [0, 16.5, 45, 75])
def test_body_frame_is_refused_and_one_setting_corrects_it(drive, play, refusal, pitch_deg):
    body = Pose.from_rpy((0, 0, 5), 0.05, math.radians(pitch_deg), 2.0)
    drive.poses([(0, body)])
    assert "poses.csv" in refusal(drive) and "body frame" in refusal(drive)
    corrected = play(drive, camera_axes="body").frames[0].world_from_camera
    assert corrected == pytest.approx((body @ BODY_FROM_OPTICAL).matrix())


@pytest.mark.parametrize(("roll_deg", "pitch_deg"), [(0, 90), (0, 100), (0, -35), (90, 10), (180, 10)])
def test_cameras_that_look_down_or_up_or_are_turned_are_not_refused(drive, play, roll_deg, pitch_deg):
    drive.poses(
        [(0, Pose.from_rpy((0, 0, 5), *np.radians([roll_deg, pitch_deg, 30]).tolist()) @ BODY_FROM_OPTICAL)]
    )
    played = play(drive)
    assert len(played.frames) == 12
    assert bool(played.problems) == bool(roll_deg)


def remove(*names):
    return lambda drive: [(drive.path / name).unlink() for name in names]


@pytest.mark.parametrize(
    ("spoil", "file", "cause"),
    [
        (remove("camera.yaml"), "camera.yaml", "missing"),
        (remove("poses.csv"), "poses.csv", "nothing gives the pose"),
        (remove("ranges.csv"), "ranges.csv", "missing"),
        (remove("anchors.csv"), "anchors.csv", "anchor pole, roof"),
        (remove("video.mp4", "detections.csv"), "drive", "neither video.mp4 nor detections.csv"),
        (lambda d: (d.path / "video.mp4").write_bytes(bytes(999)), "video.mp4", "not a video"),
        (lambda d: d.film(size=(160, 90)), "camera.yaml", "160 x 90"),
        (
            lambda d: d.replace("camera.yaml", "150, 0, 80, 0, 152", "0, 0, 0, 0, 0"),
            "camera.yaml",
            "not calibrated",
        ),
        (
            lambda d: d.replace("camera.yaml", "80, 0, 152, 60, 0, 0", "0, 0, 152, 0, 80, 60"),
            "camera.yaml",
            "centre",
        ),
        (
            lambda d: d.replace("camera.yaml", "height_m", "heigth_m"),
            "camera.yaml",
            "did you mean `height_m`",
        ),
        (lambda d: d.replace("camera.yaml", "plumb_bob", "omni"), "camera.yaml", "'omni'"),
        (lambda d: d.edit("anchors.csv", lambda lines: lines[:1]), "anchors.csv", "anchor roof"),
        (lambda d: d.replace("anchors.csv", "world", "map"), "anchors.csv, line 2", "`world` or `camera`"),
        (lambda d: d.replace("anchors.csv", "roof", "pole"), "anchors.csv, line 3", "another position"),
        (lambda d: d.scale("anchors.csv", 2, 1000), "anchors.csv", "in metres"),
        (lambda d: d.scale("ranges.csv", 3, 1000), "ranges.csv", "millimetres"),
        (lambda d: d.scale("ranges.csv", 0, 1000), "ranges.csv", "milliseconds"),
        (lambda d: d.scale("ranges.csv", 0, 1, 1.7e9), "ranges.csv", "do not overlap"),
        (lambda d: d.scale("ranges.csv", 0, 1e9, 1.7e18), "ranges.csv, line 2", "in seconds"),
        (lambda d: d.scale("poses.csv", 0, 1, 500), "poses.csv", "one clock"),
        (lambda d: d.scale("poses.csv", 7, 9), "poses.csv, line 2", "quaternion"),
        (lambda d: d.scale("detections.csv", 4, 0.1), "detections.csv", "no area"),
        (lambda d: d.scale("detections.csv", 4, 0.001), "detections.csv", "fractions"),
        (lambda d: d.scale("detections.csv", 6, 100), "detections.csv", "from 0 to 1"),
    ],
)
def test_fault_names_its_file_and_cause(drive, refusal, spoil, file, cause):
    spoil(drive)
    (message,) = refusal(drive).splitlines()
    assert file in message.partition(": ")[0]
    assert cause in message


def test_every_fault_is_listed_at_once(drive, refusal):
    drive.scale("ranges.csv", 3, 1000)
    remove("camera.yaml", "anchors.csv")(drive)
    assert len(refusal(drive).splitlines()) == 3


def test_rig_overrides_anchors_and_height(drive, play):
    rig = {
        "cameras": {"any": {"height_m": 2}},
        "anchors": {"pole": {"parent": "world", "xyz": (1, 2, 3)}, "roof": {"offset_m": 9}, "spare": {}},
    }
    before, after = play(drive), play(drive, rig=rig)
    assert {reading.anchor_xyz for reading in after.ranges if reading.anchor == "pole"} == {(1, 2, 3)}
    assert after.ranges[1::2] == before.ranges[1::2]
    assert after.frames[0].height_m == 2
    assert after.problems == {"anchors of the rig that no range names (spare)": 1}


def test_rig_stands_in_for_poses_and_anchors(drive, play):
    remove("poses.csv", "anchors.csv")(drive)
    rig = {
        "cameras": {"front": {"parent": "world", "xyz": (0, 0, 6), "rpy_deg": (0, 0, 90)}, "rear": {}},
        "anchors": {
            "pole": {"parent": "world", "xyz": (1, 2, 3)},
            "roof": {"parent": "front", "xyz": (1, 0, 2)},
        },
    }
    played = play(drive, rig=rig)
    assert played.recording.fixed_camera
    assert played.frames[0].world_from_camera[:3, 2] == pytest.approx([0, 1, 0])
    assert played.ranges[1].anchor_xyz == pytest.approx((1, 2, 6))


def test_rig_of_a_vehicle_fits_a_folder_that_has_only_the_cameras_path(drive, play):
    before = play(drive)
    rig = {
        "cameras": {"front": {"parent": "base_link", "xyz": (2, 0, 1.5), "rpy_deg": (0, 0, 0)}},
        "anchors": {"roof": {"parent": "base_link", "xyz": (1, -0.5, 1.75)}},
    }
    assert play(drive, rig=rig).facts() == before.facts()


def test_memory_does_not_grow_with_the_length_of_the_tables(drive):
    remove("video.mp4")(drive)

    def peak_bytes(count):
        drive.poses((n / 5, drive.body(n / 5) @ BODY_FROM_OPTICAL) for n in range(count))
        drive.edit("ranges.csv", lambda _: (f"{n / 5},roof,tag{n},5" for n in reversed(range(count))))
        drive.edit("detections.csv", lambda _: (f"{n},car,1,2,30,40,0.5" for n in range(count)))
        tracemalloc.start()
        with open_recording(drive.path) as recording:
            assert sum(1 for _ in recording.stream()) == 2 * count
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    _, short, long = map(peak_bytes, (12, 2100, 5000))  # The first run fills caches.
    assert long - short < 150 * (5000 - 2100)  # Keeping one table's rows would take twice that.


def test_abandoned_stream_leaves_no_thread(drive):
    with open_recording(drive.path) as recording:
        stream = recording.stream()
        next(record for record in stream if isinstance(record, Frame))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("read_ahead")]


def test_folder_is_read_without_loading_the_bag_libraries(drive):
    script = (
        "import pathlib, sys, atia_core.recordings as r; assert 'cv2' not in sys.modules;"
        "list(r.open_recording(pathlib.Path(sys.argv[1])).stream());"
        "assert not {'rosbags', 'scipy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, drive.path], check=True)
