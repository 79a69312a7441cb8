"""What users type: `ros2 launch`, `ros2 bag play` and Ctrl-C."""

import csv
import os
import shutil
import signal

import pytest

pytest.importorskip("launch_ros", reason="needs a full ROS 2, with the `ros2` command and rosbag2")

from ament_index_python import get_package_share_path

from atia import SAMPLE
from atia_core.recordings import open_recording
from atia_core.ros_messages import stamp_ns_of
from atia_labeler.dataset.reader import open_dataset

SAMPLE_FRAMES = 140
OWN_SENSORS = ("camera:=false", "tf:=false", "ranging:=false")


def launch(bench, *arguments, **options):
    command = ["ros2", "launch", "atia", "bringup.launch.py", "dataset:=out", "rviz:=false", *arguments]
    return bench.run(*command, **options)


def runs(folder):
    with open_dataset(folder) as dataset:
        return [(run.complete, dataset.span(run).frames) for run in dataset.runs()]


def boxes(folder):
    with (folder / "labels.csv").open() as file:
        return [(row["frame"], row["use"], round(float(row["left"]))) for row in csv.DictReader(file)]


def test_sample_leaves_a_dataset_and_a_bag_that_both_readers_read(bench):
    (bench.folder / "atia.yaml").write_text("recorder: {split_s: 6}\nfusion: {lag: 5}")
    assert launch(bench, "bag:=sample", "config:=atia.yaml").wait(120) == 0
    assert runs(bench.folder / "out") == [(True, SAMPLE_FRAMES)]
    (bag,) = (bench.folder / "out" / "bags").iterdir()
    assert len(list(bag.glob("*.mcap"))) == 4

    for name, recording in (("offline", SAMPLE), ("again", bag)):
        assert bench.run("atia", "label", recording, "--out", name, "--lag", "5").wait(120) == 0
        live, offline = set(boxes(bench.folder / "out")), set(boxes(bench.folder / name))
        assert len(live & offline) > 0.9 * len(live | offline)

    images = bench.collect("sensor_msgs/CompressedImage", "/camera/image_raw/compressed")
    labels = bench.collect("atia_msgs/LabelArray", "/camera/labels")
    player = bench.run("ros2", "bag", "play", bag, "-r", "5", "--delay", "3", "--disable-keyboard-controls")
    assert player.wait(120) == 0
    bench.until(lambda: len(images) == len(labels) == SAMPLE_FRAMES)
    assert sum(len(message.labels) for message in labels) == len(boxes(bench.folder / "out"))

    again = launch(bench, "bag:=sample", "rate:=3")
    assert again.wait(120) == 0
    assert "holds these frames already" in again.said()
    assert runs(bench.folder / "out") == [(True, SAMPLE_FRAMES)]


def test_sigterm_to_every_process_as_from_systemd_loses_nothing(bench, vehicle):
    launched = launch(bench, *OWN_SENSORS, "detections:=camera/detections")
    vehicle.start().drive(4)
    vehicle.stop()
    os.killpg(launched.pid, signal.SIGTERM)
    bench.until(lambda: (bench.folder / "out" / "labels.csv").exists())
    assert runs(bench.folder / "out") == [(True, len(vehicle.stamps_ns))]


def test_ctrl_c_stores_the_waiting_frames_and_closes_the_bag(bench, vehicle):
    early = bench.collect("atia_msgs/LabelArray", "atia/camera/labels")
    launched = launch(bench, *OWN_SENSORS, "detections:=camera/detections")
    vehicle.start().drive(4)
    assert bench.interrupt(launched) == 0
    assert "Traceback" not in launched.said()
    assert launched.said().count("process has finished cleanly") == 2
    assert runs(bench.folder / "out") == [(True, len(early))]
    (bag,) = (bench.folder / "out" / "bags").iterdir()
    assert sorted(path.suffix for path in bag.iterdir()) == [".mcap", ".yaml"]
    with open_recording(bag) as recording:
        assert [frame.stamp_ns for frame in recording.frames()] == list(map(stamp_ns_of, early))


def test_looping_bag_gives_a_whole_run_for_each_lap(bench):
    (bench.folder / "atia.yaml").write_text("cameras: {camera: {image_topic: /camera/image_raw/compressed}}")
    launched = launch(bench, *OWN_SENSORS, "use_sim_time:=true", "config:=atia.yaml", "lag:=2")
    bench.status("atia_labeler: input", "final frames")
    finals = bench.collect("atia_msgs/FinalFrame", "atia/final_frames")
    play = [
        "ros2",
        "bag",
        "play",
        SAMPLE,
        "--loop",
        "--clock",
        "-r",
        "2",
        "-d",
        "2",
        "--disable-keyboard-controls",
    ]
    player = bench.run(*play)
    bench.until(lambda: len({final.recording for final in finals}) == 2)
    bench.until(lambda: len({final.recording for final in finals}) == 3)
    bench.interrupt(player)
    assert bench.interrupt(launched) == 0
    assert "Traceback" not in launched.said()
    for complete, frames in runs(bench.folder / "out")[:2]:
        assert complete
        assert frames > 0.9 * SAMPLE_FRAMES


def test_pole_example_runs_on_its_own_camera_rig_and_radio(bench, video_file):
    examples = shutil.copytree(get_package_share_path("atia") / "launch" / "examples", bench.folder / "pole")
    config = (
        (examples / "pole.yaml").read_text().replace("rtsp://192.0.2.10/stream", str(video_file((1280, 720))))
    )
    (examples / "pole.yaml").write_text(config + "radios: {trial: {kind: simulate}}\n")
    launched = launch(bench, "config:=pole/pole.yaml", "rig:=pole/pole_rig.yaml", "lag:=2")
    bench.status("atia_fusion: gate", "labelling")
    bench.status("atia_fusion: radios", "ranging")
    assert bench.status("atia_rig: rig").values["gate_optical"] == "fixed to world"
    assert bench.interrupt(launched) == 0
    with open_dataset(bench.folder / "out") as dataset:
        *_, last = dataset.final_frames(dataset.runs()[0])
        heard = dataset.database.execute("SELECT count(DISTINCT anchor) FROM ranges").fetchone()
    assert (last.frame.height_m, heard) == (6, (3,))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["datset:=out"], "did you mean `dataset`"),
        (["lag:=100"], "`lag` is '100', but should be less than or equal to 60"),
        (["config:=absent.yaml"], "No such file"),
        (["bag:=absent"], "no such file or folder"),
        (["bag:=sample", "model:=absent.pt"], "absent.pt"),
    ],
)
def test_mistakes_end_the_launch_with_their_cause(bench, arguments, cause):
    launched = launch(bench, *arguments)
    assert launched.wait(120) == 1
    assert cause in launched.said()
    assert "Traceback" not in launched.said()


def test_a_users_own_dds_profile_is_left_alone(bench):
    def profiles(**environment):
        launched = launch(bench, "dataset:=none", *OWN_SENSORS, env=os.environ | environment)
        bench.status("atia_fusion: camera")
        pid = launched.said().partition("[fusion-1]: process started with pid [")[2].partition("]")[0]
        with open(f"/proc/{pid}/environ") as file:  # noqa: PTH123
            named = [pair for pair in file.read().split("\0") if "_DEFAULT_PROFILES_FILE=" in pair]
        assert bench.interrupt(launched) == 0
        return [pair.rpartition("/")[2] for pair in named]

    assert profiles() == ["fastdds.xml"]
    (bench.folder / "own.xml").write_text('<profiles xmlns="http://www.eprosima.com"/>')
    assert profiles(FASTRTPS_DEFAULT_PROFILES_FILE=str(bench.folder / "own.xml")) == ["own.xml"]
