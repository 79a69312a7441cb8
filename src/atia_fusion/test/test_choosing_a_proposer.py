import subprocess
import sys

import numpy as np
import pytest

from atia_core.boxes import Boxes
from atia_core.detectors.loading import library_of
from atia_core.errors import InputError
from atia_core.lens import Lens
from atia_core.records import Frame
from atia_core.registry import Registry
from atia_fusion.proposers.choose import choose_proposer
from atia_fusion.settings import FusionSettings


def choose(*, pictures=True, detections=False, fixed=True, **settings):
    return choose_proposer(
        FusionSettings(**settings),
        Registry(),
        has_pictures=pictures,
        has_detections=detections,
        fixed_camera=fixed,
    )


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ({}, "MotionProposer"),
        ({"detections": True}, "StoredProposer"),
        ({"detections": True, "pictures": False, "fixed": False}, "StoredProposer"),
        ({"detections": True, "proposer": "motion"}, "MotionProposer"),
        ({"pictures": False, "proposer": "radio"}, "RadioProposer"),
    ],
)
def test_each_camera_gets_its_own_proposer_of_the_kind_that_suits(given, chosen):
    make = choose(**given)
    assert type(make()).__name__ == chosen
    assert make() is not make()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"proposer": "motion", "fixed": False}, "needs a fixed camera.*`model` to yolo26n.pt"),
        ({"pictures": False}, "needs images.*`proposer` to radio"),
        ({"pictures": False, "detections": True, "model": "best.pt"}, "needs images.*`proposer` to stored"),
        ({"proposer": "stored"}, "needs detections.*detections.csv"),
        ({"proposer": "motion", "model": "best.pt"}, "runs no model"),
    ],
)
def test_a_proposer_that_cannot_work_is_refused_with_the_fix(given, message):
    with pytest.raises(InputError, match=message):
        choose(**given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fixed": False}, r"yolo26n.pt: .*pip install '.\[train\]'"),
        ({"proposer": "hub"}, r"facebook/detr-resnet-50: .*pip install '.\[hub\]'"),
    ],
)
def test_without_torch_the_default_model_names_its_extra(monkeypatch, given, message):
    monkeypatch.setitem(sys.modules, "torch", None)
    for module in ("yolo", "hub"):
        monkeypatch.delitem(sys.modules, f"atia_core.detectors.{module}", raising=False)
    with pytest.raises(InputError, match=message):
        choose(**given)


@pytest.mark.parametrize(
    ("model", "library"),
    [
        ("yolo26n.pt", "ultralytics"),
        ("runs/best.pt", "ultralytics"),
        ("runs/best_openvino_model", "ultralytics"),
        ("facebook/detr-resnet-50", "hub"),
        ("owner/detector-v1.5", "hub"),
        ("saved", "hub"),
    ],
)
def test_a_models_name_says_which_library_runs_it(monkeypatch, tmp_path, model, library):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved/config.json").touch()
    assert library_of(model) == library


def test_stored_boxes_pass_unchanged_and_a_frame_without_any_gives_none():
    boxes = Boxes(np.array([[1.0, 2, 3, 4]]), np.array([0.01]), np.array(["truck"], dtype=object))
    frames = [
        Frame("r", "c", 0, 0, 0, Lens(8, 8, 8, 8, 4, 4), np.eye(4), None, None, b) for b in (boxes, None)
    ]
    proposer = choose(detections=True)()
    assert proposer.propose(frames[0]) is boxes
    assert len(proposer.propose(frames[1])) == 0


def test_proposers_without_a_model_never_import_torch():
    code = "import sys, atia_fusion.proposers.choose, atia_fusion.proposers.motion\n"
    code += "print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
