"""Real video with public ground truth and simulated ranges, which is not part of the project."""

import csv
import json
import os
import shutil
import subprocess
import sys
from math import dist
from pathlib import Path

import pytest

from atia_core.rig import load_rig

SCORER = Path(__file__).parents[4] / "shared/score.py"

pytestmark = pytest.mark.skipif(not SCORER.exists(), reason="needs the scored scenes in ../shared")


@pytest.mark.parametrize(
    ("run", "most_error", "least_id_precision", "least_id_recall"),
    [
        ("--radio field --detections none pets_a", 4, 97, 80),
        ("--radio field kitti_0007", 6, 96, 75),
        ("--radio solo kitti_0004", 7, 96, 75),
        ("--radio s0 pets_b", 3, 97, 90),
        ("--radio field --detections weak pets_b", 45, 88, 35),
    ],
)
def test_real_scenes_are_labelled_and_named(run, most_error, least_id_precision, least_id_recall):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, SCORER, "--json", *run.split()]
    scores = json.loads(subprocess.check_output(command, env=os.environ | {"PATH": path}))["all"]
    assert scores["error"] < most_error
    assert scores["id_precision"] > least_id_precision
    assert scores["id_recall"] > least_id_recall


@pytest.mark.parametrize(("name", "anchors_given"), [("pets_a", False), ("kitti_0020", True)])
def test_real_scenes_are_calibrated(atia, tmp_path, name, anchors_given):
    scene = SCORER.parent / "scenes" / name
    files = ["camera.yaml", "poses.csv", "detections.csv", "radio/field/ranges.csv"]
    for file in files + ["radio/field/anchors.csv"] * anchors_given:
        shutil.copyfile(scene / file, tmp_path / Path(file).name)
    assert atia("calibrate", tmp_path, "--out", tmp_path / "rig.yaml", "--range-clock-offset-s", 0.7)[0] == 0
    rig = load_rig(tmp_path / "rig.yaml")
    assert rig.clock.offset_s == pytest.approx(-0.7, abs=0.15)
    for row in csv.DictReader((scene / "radio/field/anchors.csv").read_text().splitlines()):
        found = rig.anchors[row["anchor"]].xyz
        assert found is None if anchors_given else dist(found, [float(row[axis]) for axis in "xyz"]) < 2
