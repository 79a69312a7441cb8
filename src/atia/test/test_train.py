"""`atia train`, `learn`, `promote` and `report`, in tiny runs on the sample."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec

import pytest

from atia import SAMPLE
from atia.cli import main
from atia_labeler.dataset.reader import open_dataset

needs_ultralytics = pytest.mark.skipif(not find_spec("ultralytics"), reason="needs the `train` extra")
TINY = ["--image-px", "192", "--steps", "2"]

# A process of its own, since Ultralytics keeps quiet anyway under pytest. It notes and refuses any fetch.
WATCHED = """
import atexit, re, sys
attempts = []
def refuse(event, arguments):
    spawns_fetcher = event == "subprocess.Popen" and re.search(r"\\b(curl|pip|uv)\\b", str(arguments[1]))
    if spawns_fetcher or re.match(r"socket.(connect|sendto|getaddrinfo|gethostbyname)", event):
        attempts.append(str(arguments[:2]))
        raise OSError("no network in this test")
sys.addaudithook(refuse)
atexit.register(lambda: print("attempts:", attempts))
from atia.cli import main
main()
"""


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "dataset"
    with pytest.raises(SystemExit, match="0"):
        main(["label", str(SAMPLE), "--out", str(folder)])
    return folder


@pytest.fixture
def dataset(labelled, tmp_path):
    return shutil.copytree(labelled, tmp_path / "dataset")


@pytest.mark.parametrize(("frames", "cause"), [(0, "holds no frames yet"), (1, "too small to train on")])
@pytest.mark.parametrize("command", ["train", "learn"])
def test_an_empty_or_one_frame_dataset_gets_a_clear_message(atia, dataset, tmp_path, command, frames, cause):
    with closing(sqlite3.connect(dataset / "atia.sqlite")) as database, database:
        database.execute("DELETE FROM frames WHERE frame >= ?", (frames,))
    status, said = atia(command, dataset, *["--out", tmp_path / "model"] * (command == "train"))
    assert status == 1 and cause in said
    assert list(tmp_path.iterdir()) == [dataset] and not list(dataset.glob("models/[!.]*"))


def test_a_model_is_never_overwritten(atia, dataset):
    assert "never overwritten" in atia("train", dataset, "--out", dataset)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no models yet"),
        (["--back"], "no models yet"),
        (["7"], "no model 7"),
        (["x.pt"], "not a model"),
        (["--force"], "goes with MODEL"),
    ],
)
def test_promoting_what_is_not_there_says_so(atia, dataset, arguments, cause):
    status, said = atia("promote", dataset, *arguments)
    assert status == 1 and cause in said


def test_the_report_goes_into_the_dataset_and_over_no_other_kind_of_file(atia, dataset):
    assert atia("report", dataset, "--docks", "all=-99 -99, 99 -99, 99 99, -99 99")[0] == 0
    assert "140<td>docked" in (dataset / "report.html").read_text(encoding="utf-8")
    assert atia("report", dataset, "--out", dataset / "labels.csv")[0] == 1


@needs_ultralytics
def test_nothing_uses_the_network_when_the_weights_are_local(dataset, tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST", "YOLO", "OMP"))}
    for command in (
        ["train", dataset, "--model", "yolo11n.yaml", "--out", "model", *TINY],
        ["learn", dataset, "--start-model", "model/best.pt", *TINY],
    ):
        run = subprocess.run(
            [sys.executable, "-c", WATCHED, *command],
            cwd=tmp_path,
            env=environment | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
        )
        assert (run.returncode, run.stdout.splitlines()[-1]) == (0, "attempts: []"), run.stderr
    assert {it.name for it in tmp_path.iterdir()} - {"cache"} == {"dataset", "model"}
    assert json.loads((tmp_path / "model/card.json").read_text())["frames"]["train"] > 50


@needs_ultralytics
def test_a_rig_that_starts_on_motion_is_labelled_by_its_own_model_until_that_is_rolled_back(atia, tmp_path):
    def proposer():
        with open_dataset(folder) as opened:
            return [run.settings["proposed_by"] for run in opened.runs()]

    folder, learn = tmp_path / "dataset", [SAMPLE, "--start-model", "yolo11n.yaml", "--image-px", "96"]
    status, said = atia("learn", folder, *learn, "--steps", "2", "--promote", "auto", "--rounds", "3")
    assert (status, said.count("is refused"), proposer()) == (0, 1, ["motion"])
    assert "was refused" in atia("promote", folder)[1]

    assert "--force overrules" in atia("promote", folder, "1")[1]
    assert atia("promote", folder, "1", "--force") == (0, "Model 1 is in service.\n")
    assert "in service" in atia("promote", folder, "--list")[1]
    said = atia("learn", folder, *learn, "--steps", "1")[1]
    assert proposer() == ["ultralytics"] and "too small" in said  # That model sees nothing.
    assert "configured proposer" in atia("promote", folder, "--back")[1]
    assert "Labelled" in atia("learn", folder, *learn, "--steps", "1")[1] and proposer() == ["motion"]
