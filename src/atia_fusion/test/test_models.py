"""The model proposers, through the real libraries, with random YOLO weights and the published DETR."""

import json
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest

from atia_core.boxes import iou
from atia_core.detectors.loading import load_detector, load_fastest
from atia_core.errors import InputError
from atia_core.picture import Picture
from atia_core.recordings import open_recording
from atia_core.records import Frame
from atia_fusion.proposers.model import LEAST_SCORE, ModelProposer

BAGS = Path(__file__).parents[3] / "bags"

needs_ultralytics = pytest.mark.skipif(not find_spec("ultralytics"), reason="needs the `train` extra")
needs_transformers = pytest.mark.skipif(not find_spec("transformers"), reason="needs the `hub` extra")

# A process of its own, since Ultralytics keeps quiet anyway under pytest. It notes and refuses any fetch.
WATCHED_RUN = """
import json, re, sys
attempts = []
def refuse(event, arguments):
    spawns_fetcher = event == "subprocess.Popen" and re.search(r"\\b(curl|pip|uv)\\b", str(arguments[1]))
    if spawns_fetcher or event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        attempts.append(str(arguments[:2]))
        raise OSError("no network in this test")
sys.addaudithook(refuse)
"""
DETECTING = """
import cv2, numpy, torch
from atia_core.detectors.loading import library_of, load_detector
threads = [cv2.getNumThreads(), torch.get_num_threads()]
load_detector(library_of(sys.argv[1]), sys.argv[1]).detect([numpy.zeros((96, 128, 3), "uint8")], 0.5)
kept = threads == [cv2.getNumThreads(), torch.get_num_threads()]
assert kept
"""
# The export runs here, where it is watched, and not in a process of its own.
EXPORTING = """
import os, pathlib
from atia_core.detectors.export_job import export
(folder := pathlib.Path(os.environ["HOME"], "export")).mkdir()
export(pathlib.Path(sys.argv[1]), folder)
import nncf
assert (folder / "network.xml").exists() and not folder.with_name("intel").exists()
"""
FROM_THE_CACHE = """
import numpy
from atia_core.detectors.loading import load_fastest
detector = load_fastest("ultralytics", sys.argv[1])
assert len(detector.detect([numpy.zeros((96, 128, 3), "uint8")], 0)[0]) and detector.runtime == "OpenVINO"
assert "torch" not in sys.modules
"""


def assert_runs_silently(model, folder, program=DETECTING):
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith(("PYTEST", "YOLO", "OMP", "HF_HUB_DIS", "CI"))
    }
    working = folder / "working"
    working.mkdir()
    run = subprocess.run(
        [sys.executable, "-c", WATCHED_RUN + program + "print(json.dumps(attempts))", model],
        cwd=working,
        env=environment | {"HOME": str(folder)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == []
    assert not list(working.iterdir())


@pytest.fixture(scope="module")
def frame():
    with open_recording(BAGS / "sample") as recording:
        return next(event for event in recording.stream() if isinstance(event, Frame))


@pytest.fixture(scope="module")
def people_xyxy():
    rows = np.loadtxt(BAGS / "sample_tracks.csv", delimiter=",", skiprows=1)
    return rows[rows[:, 0] == 0, 2:]


def random_weights(architecture, folder):
    """A checkpoint whose scores depend on the image, and straddle the proposer's threshold."""
    import torch

    from atia_core.detectors.quiet_ultralytics import YOLO

    torch.manual_seed(0)
    model = YOLO(f"{architecture}.yaml")
    for module in model.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
        if isinstance(module, torch.nn.Conv2d) and module.bias is not None and module.out_channels == 80:
            torch.nn.init.constant_(module.bias, -4)
    with torch.no_grad():
        model.model.train()(torch.rand(2, 3, 128, 128))
    model.model.names = {index: f"Class {index}" for index in range(80)}
    model.save(folder / "random.pt")
    return str(folder / "random.pt")


@needs_ultralytics
@pytest.mark.parametrize("architecture", ["yolo11n", "yolo26n"])
def test_ultralytics_boxes_are_those_of_stock_predict(architecture, frame, tmp_path):
    from atia_core.detectors.quiet_ultralytics import YOLO

    weights = random_weights(architecture, tmp_path)
    boxes = ModelProposer(load_detector("ultralytics", weights)).propose(frame)
    stock = YOLO(weights).predict(frame.picture.pixels(), conf=LEAST_SCORE, verbose=False)[0].boxes.cpu()
    assert len(boxes) == len(stock) > 10
    np.testing.assert_allclose(boxes.xyxy, stock.xyxy, atol=0.1)
    np.testing.assert_allclose(boxes.scores, stock.conf, atol=1e-3)
    assert list(boxes.names) == [f"class {index:.0f}" for index in stock.cls]


@needs_ultralytics
def test_ultralytics_uses_no_network_leaves_no_files_and_keeps_the_threads(tmp_path):
    assert_runs_silently(random_weights("yolo26n", tmp_path), tmp_path)


@needs_ultralytics
def test_exporting_uses_no_network_either(tmp_path):
    assert_runs_silently(random_weights("yolo11n", tmp_path), tmp_path, EXPORTING)


@needs_ultralytics
def test_weights_that_were_exported_once_are_run_without_torch(tmp_path):
    if load_fastest("ultralytics", weights := random_weights("yolo26n", tmp_path)).device != "cpu":
        pytest.skip("a GPU runs the weights themselves")
    assert_runs_silently(weights, tmp_path, FROM_THE_CACHE)


@needs_ultralytics
def test_a_model_that_is_no_plain_detector_is_left_to_ultralytics(tmp_path):
    assert load_fastest("ultralytics", random_weights("yolo11n-seg", tmp_path)).runtime == "Ultralytics"


@needs_ultralytics
@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "no such file"), (b"", "cannot load"), (pickle.dumps(json.JSONDecoder, 2), "cannot load.*types")],
    ids=["missing", "empty", "a pickle of something else"],
)
def test_unusable_weights_are_refused_by_name(tmp_path, content, message):
    if content is not None:
        (tmp_path / "best.pt").write_bytes(content)
    with pytest.raises(InputError, match=f"best.pt: .*{message}"):
        load_fastest("ultralytics", str(tmp_path / "best.pt"))


@needs_ultralytics
def test_published_weights_go_to_the_cache_and_a_failed_download_says_where(monkeypatch, tmp_path):
    asked = []

    def offline(url, file, **_):
        asked.append((url.rpartition("/")[2], file))
        raise ConnectionError

    monkeypatch.setattr("ultralytics.utils.downloads.safe_download", offline)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(InputError, match=f"download failed.*put it in {tmp_path}/atia/weights"):
        load_fastest("ultralytics", "yolo26n.pt")
    assert asked == [("yolo26n.pt", tmp_path / "atia/weights/yolo26n.pt")]


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    """A folder with DETR, set to look at small images so that it is quick."""
    from huggingface_hub import snapshot_download

    try:
        files = Path(snapshot_download("facebook/detr-resnet-50", allow_patterns=["*.json", "*.safetensors"]))
    except OSError as error:
        pytest.skip(f"facebook/detr-resnet-50 cannot be fetched: {error}")
    folder = tmp_path_factory.mktemp("detr")
    for name in ("config.json", "model.safetensors"):
        (folder / name).symlink_to(files / name)
    processing = json.loads((files / "preprocessor_config.json").read_text())
    processing["size"] = {"shortest_edge": 400, "longest_edge": 800}
    (folder / "preprocessor_config.json").write_text(json.dumps(processing))
    return str(folder)


@pytest.fixture(scope="module")
def detr_proposer(detr):
    return ModelProposer(load_detector("hub", detr))


def best_overlaps(expected_xyxy, boxes):
    return iou(expected_xyxy, boxes.xyxy[(boxes.names == "person") & (boxes.scores > 0.5)]).max(
        axis=1, initial=0
    )


@needs_transformers
def test_detr_finds_the_samples_people(detr_proposer, frame, people_xyxy):
    assert len(people_xyxy) >= 5
    assert best_overlaps(people_xyxy, detr_proposer.propose(frame)).min() > 0.5


@needs_transformers
def test_looking_again_gives_boxes_in_the_whole_image_only_where_asked(detr_proposer, frame, people_xyxy):
    pixels = cv2.copyMakeBorder(frame.picture.pixels(), 2000, 0, 3000, 0, cv2.BORDER_CONSTANT)
    expected = people_xyxy[:2] + (3000, 2000) * 2
    lens = replace(frame.lens, width=pixels.shape[1], height=pixels.shape[0])
    found = detr_proposer.look_again(replace(frame, lens=lens, picture=Picture(pixels=pixels)), expected + 10)
    assert best_overlaps(expected, found).min() > 0.7
    assert iou(found.xyxy, expected + 10).max(axis=1).min() > 0


@needs_transformers
def test_a_hugging_face_folder_uses_no_network(detr, tmp_path):
    assert_runs_silently(detr, tmp_path)


@needs_transformers
def test_a_folder_that_holds_no_detector_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match=f"{tmp_path.name}: not a Hugging Face detector"):
        load_detector("hub", str(tmp_path))
