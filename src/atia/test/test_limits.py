"""Input past a stated limit is refused by name, by the real command, under a cap on memory and time."""

import os
import resource
import struct
import subprocess
import sys
import zlib
from io import BytesIO

import cv2
import numpy as np
import pytest
from PIL import Image

from atia_core import limits
from atia_core.errors import InputError
from atia_core.images import decode_compressed, decode_raw
from atia_core.recordings.storage.compression import zstd

MEMORY_BYTES, CPU_S = 1_200_000_000, 30
CAMERA = """
image_width: {}
image_height: {}
fps: 4
height_m: 1.5
camera_matrix: {{data: [300, 0, 160, 0, 300, 120, 0, 0, 1]}}
"""
RANGES, DETECTIONS = "t,anchor,device,range_m\n", "frame,class,left,top,right,bottom,score\n"


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    command, threads = [sys.executable, "-m", "atia", *map(str, arguments)], {"OMP_NUM_THREADS": "1"}
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, env=os.environ | threads)


@pytest.fixture
def folder(tmp_path):
    files = {
        "camera.yaml": CAMERA.format(320, 240),
        "poses.csv": "t,x,y,z,qx,qy,qz,qw\n0,0,0,1.5,-0.5,0.5,-0.5,0.5\n",
        "anchors.csv": "anchor,frame,x,y,z\n" + "".join(f"a{n},world,0,{n / 50},2\n" for n in range(201)),
        "ranges.csv": RANGES + "0,a0,ann,8\n",
        "detections.csv": DETECTIONS + "".join(f"{n},person,150,110,170,176,0.9\n" for n in range(20)),
    }
    (tmp_path / "yard").mkdir()
    for name, text in files.items():
        (tmp_path / "yard" / name).write_text(text)
    return tmp_path / "yard"


def ranges(count, devices=1, anchors=1):
    return RANGES + "".join(f"{4 * n / count},a{n % anchors},tag{n % devices},8\n" for n in range(count))


def aliases(depth):
    return "l0: &l0 [x, x]\n" + "".join(f"l{n + 1}: &l{n + 1} [*l{n}, *l{n}]\n" for n in range(depth))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("camera.yaml", lambda: CAMERA.format(9000, 8000), "limit of 64 megapixels"),
        ("camera.yaml", lambda: aliases(40), "limit of 1,000,000 values"),
        ("camera.yaml", lambda: "a: " + "[" * 2000, "nested too deeply"),
        ("camera.yaml", 10**10, "limit of 8 MB"),
        ("ranges.csv", lambda: ranges(1001, devices=1001), "over 1,000 devices"),
        ("ranges.csv", lambda: ranges(201, anchors=201), "over 200 anchors"),
        ("ranges.csv", lambda: ranges(300_001), "over 10,000 ranges come each second"),
        ("ranges.csv", 10**10, "limit of 1,000,000 characters"),
        ("detections.csv", lambda: DETECTIONS + "900000000,person,150,110,170,176,0.9", "is 10,000,000"),
    ],
    ids=["image", "aliases", "nesting", "yaml", "devices", "anchors", "rate", "line", "frames"],
)
def test_a_folder_past_a_limit_is_refused(folder, name, content, message):
    if callable(content):
        (folder / name).write_text(content())
    else:
        os.truncate(folder / name, content)  # It takes no room on the disk.
    run = capped("label", folder, "--out", folder.with_name("out"))
    assert run.returncode == 1 and message in run.stderr and "Traceback" not in run.stderr
    assert not folder.with_name("out").exists()


def test_as_many_devices_and_anchors_as_the_limits_allow_are_labelled(folder):
    (folder / "ranges.csv").write_text(ranges(20_000, limits.MOST_DEVICES, limits.MOST_ANCHORS))
    run = capped("label", folder, "--out", folder.with_name("out"))
    assert run.returncode == 0 and "20 to train on" in run.stdout, run.stderr


def test_truth_past_the_limit_is_refused(atia, folder):
    atia("label", folder, "--out", folder.with_name("out"))
    (truth := folder / "truth.json").touch()
    os.truncate(truth, 10**10)
    assert "limit of 500 MB" in capped("evaluate", folder.with_name("out"), "--truth", truth).stderr


def test_a_small_bag_whose_chunk_inflates_to_gigabytes_is_refused(tmp_path):
    packed = zstd.compress(bytes(10**8)) * 40
    chunk = struct.pack("<QQQII4sQ", 0, 0, 100, 0, 4, b"zstd", len(packed)) + packed
    (tmp_path / "bag.mcap").write_bytes(b"\x89MCAP0\r\n" + struct.pack("<BQ", 6, len(chunk)) + chunk)
    run = capped("label", tmp_path / "bag.mcap", "--out", tmp_path / "out")
    assert run.returncode == 1 and "limit of 512 MB" in run.stderr and "Traceback" not in run.stderr


def test_a_video_past_the_limit_is_refused(folder):
    video = cv2.VideoWriter(str(folder / "video.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 4, (17_000, 16))
    video.write(np.zeros((16, 17_000, 3), np.uint8))
    video.release()
    assert "video.avi: an image of 17000 x 16 is over the limit" in capped("inspect", folder).stderr


@pytest.mark.parametrize("side_px", [9000, 60_000])
def test_an_image_is_refused_by_its_header(side_px):
    jpeg, png = BytesIO(), BytesIO()
    Image.new("RGB", (17, 17)).save(jpeg, "JPEG")
    Image.new("RGB", (17, 17)).save(png, "PNG")
    header = b"IHDR" + struct.pack(">II", side_px, side_px) + png.getvalue()[24:29]
    for encoded in (
        jpeg.getvalue().replace(struct.pack(">BHH", 8, 17, 17), struct.pack(">BHH", 8, side_px, side_px)),
        png.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png.getvalue()[33:],
    ):
        with pytest.raises(InputError, match="over the limit of 64 megapixels"):
            decode_compressed(encoded, "")
    with pytest.raises(InputError, match="over the limit of 64 megapixels"):
        decode_raw(b"", "mono8", side_px, side_px, side_px, big_endian=False)


def test_a_log_too_long_to_locate_in_one_piece_is_refused(atia, folder, monkeypatch):
    monkeypatch.setattr("atia_fusion.locating.log.MOST_LOCATED_RANGES", 100)
    (folder / "ranges.csv").write_text(ranges(101, anchors=3))
    status, said = atia(
        "locate", folder / "ranges.csv", "--anchors", folder / "anchors.csv", "--out", folder / "t.csv"
    )
    assert status == 1 and "over the limit of 100 ranges" in said
