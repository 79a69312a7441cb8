"""Real video with public ground truth and simulated ranges, which is not part of the project."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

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
