from pathlib import Path

import pytest

from atia.bringup import Arguments, plan
from atia_core.errors import InputError

EXAMPLES = Path(__file__).parents[3] / "launch" / "examples"


@pytest.fixture
def nodes(tmp_path):
    """Each planned node's parameters, by its name."""

    def planned(config=None, **arguments):
        if isinstance(config, str):
            (tmp_path / "atia.yaml").write_text(config)
            config = tmp_path / "atia.yaml"
        return {
            node["name"]: node["settings"]
            for node in plan(Arguments(config=config, **arguments), tmp_path)["nodes"]
        }

    return planned


def test_by_default_everything_runs(nodes):
    assert set(nodes()) == {"atia_camera_camera", "atia_rig", "atia_ranging", "atia_fusion", "atia_labeler"}


def test_a_vehicle_keeps_its_own_camera_tf_and_detector(nodes):
    planned = nodes(
        image="/zed/left/image_rect", detections="/yolo/boxes", tf=False, ranging=False, dataset="none"
    )
    assert set(planned) == {"atia_fusion"}
    assert planned["atia_fusion"]["cameras.camera.image_topic"] == "/zed/left/image_rect"
    assert planned["atia_fusion"]["cameras.camera.detections_topic"] == "/yolo/boxes"


def test_arguments_override_the_file_whose_paths_start_beside_it(nodes, tmp_path):
    calibration = (
        "{image_width: 64, image_height: 48, height_m: 4, camera_matrix: {data: [9,0,32,0,9,24,0,0,1]}}"
    )
    (tmp_path / "lens.yaml").write_text(calibration)
    config = "fusion: {lag: 3, model: a.pt}\ncameras: {gate: {source: gate.mp4, calibration: lens.yaml}}"
    planned = nodes(config, model="b.pt")
    fusion = planned["atia_fusion"]
    assert (fusion["fusion.lag"], fusion["fusion.model"], fusion["cameras.gate.height_m"]) == (3, "b.pt", 4)
    assert planned["atia_camera_gate"]["source"] == str(tmp_path / "gate.mp4")


@pytest.mark.parametrize(("example", "camera"), [("vehicle", "front"), ("pole", "gate")])
def test_the_examples_are_valid(nodes, example, camera):
    planned = nodes(EXAMPLES / f"{example}.yaml", rig=EXAMPLES / f"{example}_rig.yaml")
    assert [name for name in planned if "camera" in name] == [f"atia_camera_{camera}"]
    assert planned[f"atia_camera_{camera}"]["frame"] == f"{camera}_optical"


def test_a_replay_takes_its_topics_from_the_bag_and_opens_no_device(nodes):
    planned = nodes(bag="sample")
    assert set(planned) == {"atia_fusion", "atia_labeler", "atia_replay"}
    assert all(parameters["use_sim_time"] for parameters in planned.values())
    assert planned["atia_replay"]["topics"] == [
        "/camera/camera_info",
        "/camera/image_raw/compressed",
        "/ranges",
    ]
    assert planned["atia_fusion"]["cameras.camera.fixed"] is True


@pytest.mark.parametrize(
    ("config", "arguments", "cause"),
    [
        ("cameras: {front: {sorce: x}}", {}, "did you mean `source`"),
        ("cameras: {front-left: {}}", {}, "letters, digits and single underscores"),
        ("cameras: {front: {}, rear: {}}", {}, "the same `source`"),
        ("cameras: {front: {}, rear: {source: 1}}", {"image": "/x"}, "are for one camera"),
        ("cameras: {front: {source: 1, image_topic: /x}}", {}, "either `source` or `image_topic`"),
        ("cameras: {a: {}, b: {source: 1}}", {"rig": EXAMPLES / "pole_rig.yaml"}, "give them the same names"),
        ("radios: {log: {kind: replay}}", {}, "file` is missing"),
        ("radios: {log: {file: x.csv}}", {}, "`kind` is missing"),
        ("radios: {log: {kind: uwb}}", {}, "'replay', 'simulate'"),
        ("", {"image": "none"}, "neither images nor detections"),
    ],
)
def test_mistakes_are_named_before_any_node_starts(nodes, config, arguments, cause):
    with pytest.raises(InputError, match=cause):
        nodes(config, **arguments)
