"""`atia label` as users run it, on a small made-up recording."""

import csv
import re
import resource
import shutil
import signal
import subprocess
import sys
import threading
from collections import defaultdict

import cv2
import numpy as np
import pytest

from atia_core.pseudonyms import Pseudonyms
from atia_fusion.proposers.stored import StoredProposer
from atia_labeler.dataset.reader import open_dataset

FPS, FRAMES, FOCAL_PX, CAMERA_HEIGHT_M = 4, 200, 300, 1.5
NEAR, FAR, BEHIND = "00:1B:63:84:45:E6", "a4-c3-f0-85-ac-2d", "3c22fb0a91d7"
ANCHORS = {"de:ca:01:30:c9:a1": (0, 4, 2), "right": (0, -4, 2)}

# The real command, which sends itself a signal as it stores a chosen frame.
SIGNAL_AT_FRAME = """
import os, sys
from atia.cli import main
from atia_labeler.dataset.frame_writer import FrameWriter

def add(self, final, add=FrameWriter.add):
    if final.frame.index == int(sys.argv[2]):
        os.kill(os.getpid(), int(sys.argv[1]))
    add(self, final)

FrameWriter.add = add
main(sys.argv[3:])
"""


def positions_xy(t_s):
    """Two people pace up and down before a camera that looks along x, and one stands behind it."""
    return {
        NEAR: (8 + 2 * np.sin(t_s / 3), 1.8 + 0.5 * np.cos(t_s / 4)),
        FAR: (15 + 3 * np.cos(t_s / 4), -3 + np.sin(t_s / 3)),
        BEHIND: (-25.0, 9.0),
    }


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("input") / f"yard [b] {NEAR}"
    folder.mkdir()
    random = np.random.default_rng(0)
    detections, ranges = ["frame,class,left,top,right,bottom,score"], ["t,anchor,device,range_m"]
    video = cv2.VideoWriter(str(folder / "video.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), FPS, (320, 240))
    for index in range(FRAMES):
        image = np.full((240, 320, 3), 150, np.uint8)
        for device, (x_m, y_m) in positions_xy(index / FPS).items():
            for anchor, anchor_xyz in ANCHORS.items():
                range_m = np.linalg.norm(np.subtract((x_m, y_m, 1), anchor_xyz)) + random.normal(0, 0.2)
                ranges.append(f"{index / FPS},{anchor},{device},{range_m:.3f}")
            if x_m > 0:
                sides_m = np.array([-y_m - 0.3, CAMERA_HEIGHT_M - 1.75, -y_m + 0.3, CAMERA_HEIGHT_M])
                box = sides_m * FOCAL_PX / x_m + (160, 120, 160, 120)
                detections.append(f"{index},person,{','.join(f'{side:.1f}' for side in box)},0.97")
                cv2.rectangle(image, box[:2].astype(int), box[2:].astype(int), (90, 40, 40), cv2.FILLED)
        video.write(image)
    video.release()
    files = {
        "camera.yaml": [
            f"image_width: 320\nimage_height: 240\nfps: {FPS}\nheight_m: {CAMERA_HEIGHT_M}",
            f"camera_name: cam_{BEHIND}",
            f"camera_matrix: {{rows: 3, cols: 3, data: [{FOCAL_PX}, 0, 160, 0, {FOCAL_PX}, 120, 0, 0, 1]}}",
        ],
        "poses.csv": ["t,x,y,z,qx,qy,qz,qw", f"0,0,0,{CAMERA_HEIGHT_M},-0.5,0.5,-0.5,0.5"],
        "anchors.csv": [
            "anchor,frame,x,y,z",
            *(f"{n},world,{x},{y},{z}" for n, (x, y, z) in ANCHORS.items()),
        ],
        "ranges.csv": [*ranges, f"{FRAMES / FPS},right,{FAR},-3"],
        "detections.csv": detections,
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "dataset"


def signalled(number, frame, *arguments):
    command = [sys.executable, "-c", SIGNAL_AT_FRAME, *map(str, (int(number), frame, *arguments))]
    return subprocess.run(command, capture_output=True, text=True)


def labels_csv(folder):
    with (folder / "labels.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def stored_indices(folder):
    with open_dataset(folder) as dataset:
        return [final.frame.index for run in dataset.runs() for final in dataset.final_frames(run)]


def assert_whole(folder):
    """Every frame is there once, and each of the two people has one track throughout."""
    assert stored_indices(folder) == list(range(FRAMES))
    rows, tracks_by_side = labels_csv(folder), defaultdict(set)
    for row in rows:
        tracks_by_side[float(row["left"]) < 160].add(row["track"])
    assert len(rows) == 2 * FRAMES
    assert len(tracks_by_side[True]) == len(tracks_by_side[False]) == 1
    assert tracks_by_side[True] != tracks_by_side[False]


def test_recording_becomes_named_labels_a_summary_and_a_video(atia, recording, out, tmp_path):
    registry = tmp_path / "registry.yaml"
    registry.write_text("devices:\n  001b.6384.45e6: {name: Ann}\n")
    status, said = atia("label", recording, "--out", out, "--registry", registry, "--video")
    assert status == 0
    assert_whole(out)
    named = {(row["device"], float(row["left"]) < 160) for row in labels_csv(out) if row["device"]}
    day, pseudonyms = max(named)[0].partition("@")[2], Pseudonyms.load()

    def conceal(address):
        return pseudonyms.for_the_day(pseudonyms.conceal(address), day)

    assert named == {("Ann", True), (conceal(FAR), False)}
    assert "yard [b]" in said
    assert re.search(rf"Frames +{FRAMES} over 49\.8 s", said)
    assert re.search(rf"Heard, never seen +{conceal(BEHIND)}", said)
    assert re.search(r"Survived +1 ranges? .*negative", said)
    assert cv2.VideoCapture(str(next(out.glob("videos/*.mp4")))).get(cv2.CAP_PROP_FRAME_COUNT) == FRAMES


def test_no_address_and_no_key_is_in_anything_written(atia, recording, out, tmp_path):
    key_file, rig = tmp_path / "fleet.key", tmp_path / "rig.yaml"
    key_file.write_text("5a" * 32)
    rig.write_text("anchors:\n  de:ca:01:30:c9:a1: {offset_m: 0.1}\n")
    assert atia("label", recording, "--out", out, "--key-file", key_file, "--rig", rig)[0] == 0
    for name in ("yolo", "coco", "mot", "csv"):
        assert atia("export", out, "--format", name, "--out", out / name)[0] == 0

    written = b"".join(bytes(path) + path.read_bytes() for path in out.rglob("*") if path.is_file())
    digits = re.sub(rb"[-:._ ]", b"", written.lower())
    pseudonyms, devices = Pseudonyms.load(key_file), {row["device"] for row in labels_csv(out)}
    assert pseudonyms.matches(pseudonyms.conceal(FAR), devices)
    assert pseudonyms.conceal(FAR).encode() not in written
    for secret in (b"001b638445e6", b"a4c3f085ac2d", b"3c22fb0a91d7", b"deca0130c9a1", b"5a" * 32):
        assert secret not in digits


def test_same_recording_elsewhere_adds_nothing(atia, recording, out, tmp_path):
    atia("label", recording, "--out", out)
    before = labels_csv(out)
    (out / "labels.csv").unlink()
    status, said = atia("label", shutil.copytree(recording, tmp_path / "copy"), "--out", out)
    assert (status, labels_csv(out)) == (0, before)
    assert "labelled already" in said


def test_other_settings_need_redo_which_loses_nothing_if_killed(atia, recording, out):
    atia("label", recording, "--out", out)
    before = labels_csv(out)
    again = ("label", recording, "--out", out, "--no-use-radio")
    status, said = atia(*again)
    assert status == 1
    assert re.search("use_radio True, now False.*--redo", said)

    assert signalled(signal.SIGKILL, 100, *again, "--redo").returncode == -signal.SIGKILL
    assert atia("label", recording, "--out", out)[0] == 0
    assert labels_csv(out) == before

    assert "resuming" in atia(*again, "--redo")[1]
    assert_whole(out)
    assert not any(row["device"] for row in labels_csv(out))
    assert len(list(out.rglob("*.jpg"))) == FRAMES


def test_corrected_anchor_needs_redo_which_adds_no_duplicates(atia, recording, out, tmp_path):
    atia("label", recording, "--out", out)
    corrected = shutil.copytree(recording, tmp_path / "corrected")
    anchors = corrected / "anchors.csv"
    anchors.write_text(anchors.read_text().replace("0,-4,2", "0,-4,2.1"))
    status, said = atia("label", corrected, "--out", out)
    assert status == 1
    assert re.search(r"\(other anchors\).*--redo", said)
    assert atia("label", corrected, "--out", out, "--redo")[0] == 0
    assert_whole(out)


def test_run_that_is_killed_twice_carries_on(atia, recording, out):
    arguments = ("label", recording, "--out", out, "--save-every-s", 0)
    for frame in (40, 170):
        assert signalled(signal.SIGKILL, frame, *arguments).returncode == -signal.SIGKILL
        assert stored_indices(out) == list(range(frame))
    status, said = atia(*arguments)
    assert status == 0
    assert "resuming after 170 frames" in said
    assert_whole(out)


def test_ctrl_c_stores_the_waiting_frames_and_the_next_run_carries_on(atia, recording, out):
    arguments = ("label", recording, "--out", out, "--lag", 10)
    stopped = signalled(signal.SIGINT, 0, *arguments)
    assert (stopped.returncode, stopped.stderr.strip()) == (130, "")
    assert 5 * FPS < len(stored_indices(out)) == len(labels_csv(out)) / 2 < FRAMES
    assert atia(*arguments)[0] == 0
    assert_whole(out)


def test_full_disk_is_explained_and_the_next_run_carries_on(atia, recording, out):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    arguments = ["label", recording, "--out", out, "--save-every-s", "0"]
    command = [sys.executable, "-m", "atia", *arguments]
    failed = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_file_size)
    assert failed.returncode == 1
    assert re.fullmatch(r"Error: .*atia\.sqlite.*Free some space.*", failed.stderr.strip())
    assert stored_indices(out)
    assert atia(*arguments)[0] == 0
    assert_whole(out)


def test_bad_recording_is_reported_and_the_others_are_labelled(atia, recording, out, tmp_path):
    status, said = atia("label", tmp_path / "[/nowhere]", recording, "--out", out)
    assert status == 1
    assert "[/nowhere]" in said
    assert_whole(out)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--lag 61", "--lag is 61, but should be less than or equal to 60"),
        ("--lag nan", "--lag is nan"),
        ("--proposer magic", "--proposer is magic, but should be 'auto'"),
        ("--proposer stored --model x.pt", "runs no model"),
        ("--class-names person", "KEY=VALUE"),
        ("--config typo.yaml", r"typo\.yaml.*did you mean `lag`"),
        ("--registry absent.yaml", r"absent\.yaml"),
        ("--rig absent.yaml", r"absent\.yaml"),
        ("--key-file dataset/key", "lies inside"),
        ("--out typo.yaml", "not an Atia dataset"),
        ("--out typo.yaml/inside", "Not a directory"),
        ("--out .", "not an Atia dataset"),
    ],
)
def test_mistake_gets_one_message_and_leaves_nothing(atia, recording, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "typo.yaml").write_text("fusion:\n  lagg: 3\n")
    status, said = atia("label", recording, "--out", "dataset", *options.split())
    assert status == 1
    assert re.fullmatch(f"Error: .*{cause}.*", said.strip())
    assert [path.name for path in tmp_path.iterdir()] == ["typo.yaml"]


def test_evaluate_prints_the_scores(atia, recording, out, tmp_path):
    atia("label", recording, "--out", out)
    with (recording / "detections.csv").open() as file:
        left, top, right, bottom = map(float, list(csv.reader(file))[1][2:6])
    (tmp_path / "gt.txt").write_text(f"1,1,{left},{top},{right - left},{bottom - top}\n")
    status, said = atia("evaluate", out, "--truth", tmp_path / "gt.txt")
    assert status == 0
    assert re.search(r"all +1 +2 +50\.0% +100\.0% +33\.3% +0\.0%", said)


def test_demo_runs_twice(atia, out):
    for _ in range(2):
        status, said = atia("demo", "--out", out)
        assert status == 0
    rows = labels_csv(out)
    assert "simulated" in said
    assert len({row["recording"] for row in rows}) == len(list(out.glob("videos/*.mp4"))) == 1
    assert len({row["device"] for row in rows if row["device"]}) >= 3


def test_a_model_that_works_beside_hindsight_gives_the_same_labels(atia, recording, tmp_path, monkeypatch):
    threads = {1: set(), 2: set()}
    monkeypatch.setattr(StoredProposer, "runtime", "the test")
    for cores, own in threads.items():

        def propose(_, frame, own=own):
            own.add(threading.current_thread())
            return frame.detections

        monkeypatch.setattr("atia.labelling.cores", lambda cores=cores: cores)
        monkeypatch.setattr(StoredProposer, "propose", propose)
        assert re.search(
            "Model run by +the test", atia("label", recording, "--out", tmp_path / str(cores))[1]
        )
    assert threads[1] == {threading.main_thread()} != threads[2]
    assert labels_csv(tmp_path / "1") == labels_csv(tmp_path / "2")
    assert_whole(tmp_path / "2")
