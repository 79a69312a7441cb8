import signal

import pytest

from atia_core.recordings.bag_writer import BagWriter

FILES = {
    "camera.yaml": "image_width: 640\nimage_height: 480\ncamera_name: gate\nfps: 10\nheight_m: 4\n"
    "camera_matrix: {data: [500, 0, 320, 0, 500, 240, 0, 0, 1]}\n",
    "poses.csv": "t,x,y,z,qx,qy,qz,qw\n0,1,2,4,1,0,0,0\n",
    "anchors.csv": "anchor,frame,x,y,z\npole,world,0,0,3\n",
    "ranges.csv": "t,anchor,device,range_m\n0.1,pole,a4:c3:f0:85:ac:2d,4\n0.4,pole,tag,6\n0.7,pole,tag,-1\n",
    "detections.csv": "frame,class,left,top,right,bottom,score\n10,person,10,20,30,90,0.9\n",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "gate").mkdir()
    for name, text in FILES.items():
        (tmp_path / "gate" / name).write_text(text)
    return tmp_path / "gate"


def test_inspect_says_the_same_of_a_folder_and_of_its_bag(atia, folder, tmp_path):
    assert atia("convert", folder, tmp_path / "bag") == (
        0,
        f"Wrote 11 frames and 3 ranges to {tmp_path}/bag.\n",
    )
    assert b"a4:c3" not in (tmp_path / "bag" / "bag.mcap").read_bytes()
    for recording in (folder, tmp_path / "bag"):
        status, said = atia("inspect", recording)
        assert status == 0
        for fact in (
            "gate: 11 frames over 1.0 s, without pictures",
            "fixed at (1.00, 2.00, 4.00) in `world`",
            "looks 90.0 degrees down, 4.00 m high",
            "3 readings of 2 devices",
            "pole  2 usable  mean 5.0 m  fixed at (0.00, 0.00, 3.00)",
            "1  ranges that are negative or zero",
            "Ready to label.",
        ):
            assert fact in said
    assert "10.0 Hz" in said and "clock skew +0.000 s" in said


def test_inspect_lists_every_fault_after_what_it_could_read(atia, folder):
    (folder / "anchors.csv").unlink()
    (folder / "ranges.csv").write_text("t,anchor,device,range_m\n" + "500.5,pole,tag,4000\n" * 3)
    status, said = atia("inspect", folder)
    assert status == 1
    for fact in ("640 x 480 px", "millimetres", "do not overlap", "anchor pole"):
        assert fact in said


@pytest.mark.parametrize("command", ["inspect", "convert"])
def test_rig_and_config_repair_a_recording(atia, folder, tmp_path, command):
    (folder / "anchors.csv").unlink()
    (folder / "ranges.csv").write_text("t,anchor,device,range_m\n500.5,pole,tag,4\n")
    (tmp_path / "rig.yaml").write_text("anchors: {pole: {parent: world, xyz: [0, 0, 3]}}")
    (tmp_path / "config.yaml").write_text("recording: {range_clock_offset_s: -500}")
    arguments = [command, folder, *[tmp_path / "bag"] * (command == "convert")]
    assert atia(*arguments)[0] == 1
    assert not (tmp_path / "bag").exists()
    assert atia(*arguments, "--rig", tmp_path / "rig.yaml", "--config", tmp_path / "config.yaml")[0] == 0


def test_rig_places_an_anchor_by_address_in_a_bag_that_has_its_pseudonym(atia, folder, tmp_path):
    for name in ("anchors.csv", "ranges.csv"):
        (folder / name).write_text(FILES[name].replace("pole", "DE:CA:01:30:C9:A1"))
    (tmp_path / "rig.yaml").write_text("anchors: {deca0130c9a1: {parent: world, xyz: [7, 8, 9]}}")
    (tmp_path / "fleet.key").write_text("5a" * 32)
    key = ("--key-file", tmp_path / "fleet.key")
    assert atia("convert", folder, tmp_path / "bag", *key)[0] == 0
    _, said = atia("inspect", tmp_path / "bag", "--rig", tmp_path / "rig.yaml", *key)
    assert "fixed at (7.00, 8.00, 9.00)" in said and "no range names" not in said


def test_terminated_conversion_leaves_nothing_behind(atia, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(BagWriter, "frame", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert atia("convert", folder, tmp_path / "bag")[0] == 130
    assert list(tmp_path.iterdir()) == [folder]
