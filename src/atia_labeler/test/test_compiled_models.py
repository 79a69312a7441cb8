"""Exports and INT8, with a model that has really learnt a drawn yard."""

import os
import shutil

import numpy as np
import pytest

from atia_core.boxes import iou
from atia_core.detectors.exports import int8_export
from atia_core.detectors.loading import load_detector, load_fastest
from atia_core.errors import InputError
from atia_labeler.curation.curator import curate
from atia_labeler.dataset.reader import open_dataset
from atia_labeler.evaluation.detections import Ranking, detect_all
from atia_labeler.settings import CurationSettings

quantising = pytest.importorskip("atia_labeler.learning.quantising", reason="needs the `train` extra")


@pytest.mark.parametrize(
    ("before", "after", "objection"),
    [
        ((0.9, 0.9, 0.02), (0.895, 0.91, 0.01), None),
        ((0.9, 0.9, 0.02), (0.88, 0.9, 0.01), "loses more than 1 point"),
        ((0.9, 0.9, 0.02), (0.9, 0.88, 0.01), "loses more than 1 point"),
        ((0.9, 0.9, 0.02), (0.9, 0.9, 0.019), "no faster"),
        ((0.05, 0.0, 0.02), (0.05, 0.0, 0.01), "finds too little"),
    ],
)
def test_it_is_kept_only_if_it_is_as_accurate_and_faster(before, after, objection):
    found = quantising.Check(100, quantising.Trial(*before), quantising.Trial(*after)).objection
    assert objection in found if objection else found is None


@pytest.mark.alone
@pytest.mark.parametrize(
    ("window", "side_px"), [(np.s_[:, :], None), (np.s_[3:110, :], None), (np.s_[:, 9:120], 128)]
)
def test_an_export_gives_the_boxes_of_its_weights(learnt, window, side_px):
    image = learnt.frame(7).frame.picture.pixels()[window]
    detectors = [load("ultralytics", str(learnt.weights)) for load in (load_fastest, load_detector)]
    found, expected = (it.detect([image], 0.1, side_px)[0] for it in detectors)
    best = expected[expected.scores > 0.3]
    nearest = iou(best.xyxy, found.xyxy).argmax(axis=1)
    assert len(best) and list(found.names[nearest]) == list(best.names)
    # bfloat16 keeps under three digits.
    np.testing.assert_allclose(found.xyxy[nearest], best.xyxy, atol=1.5)
    np.testing.assert_allclose(found.scores[nearest], best.scores, atol=0.05)


@pytest.mark.alone
def test_an_int8_network_runs_in_place_of_its_own_weights_and_of_no_others(learnt, tmp_path, monkeypatch):
    monkeypatch.setattr(quantising, "LEAST_GAIN", 0)  # That depends on the processor.
    monkeypatch.setattr(quantising, "MOST_LOSS", 0.1)  # Among so few labels, one is more than a point.
    weights = shutil.copyfile(learnt.weights, tmp_path / "best.pt")
    with open_dataset(learnt.folder) as dataset:
        examples = curate(dataset, CurationSettings(curate=False), validate=False).train
    with pytest.raises(InputError, match="50 held-out labels, and there are 10"):
        quantising.quantise(weights, examples[5:], examples[:5])
    check = quantising.quantise(weights, examples[:40:4], examples[50:])
    assert check.objection is None

    detector = load_fastest("ultralytics", str(weights))
    assert detector.runtime == "OpenVINO in INT8"
    assert Ranking.of("car", examples, detect_all(detector, examples)).average_precision() > 0.8
    os.truncate(tmp_path / "best.int8/network.bin", 1000)
    with pytest.raises(InputError, match=r"best\.int8 is damaged"):
        load_fastest("ultralytics", str(weights))
    weights.write_bytes(weights.read_bytes() + b"\0")
    assert quantising.int8_folder(weights).exists() and not int8_export(weights)
