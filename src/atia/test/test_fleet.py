"""Several recordings at once, and several vehicles' datasets, on stretches of the sample."""

import json
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from rosbags.highlevel import AnyReader

from atia import SAMPLE
from atia.cli import main
from atia_core.recordings.bag_writer import BagWriter
from atia_labeler.dataset.copies import copies_of
from atia_labeler.dataset.reader import open_dataset

ADDRESS = "02:a7:1a:3c:90:5e"
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags")
    with AnyReader([Path(SAMPLE)]) as reader:
        for number in range(3):
            with BagWriter(folder / f"bag{number}") as writer:
                for connection, log_ns, data in reader.messages():
                    t_s = (log_ns - reader.start_time) / 1e9
                    if connection.msgcount < 10 or 3 * number <= t_s < 3 * number + 9:
                        writer.serialized(connection.topic, connection.msgtype, log_ns, data)
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def serial(bags, tmp_path_factory):
    out = tmp_path_factory.mktemp("serial") / "dataset"
    with pytest.raises(SystemExit, match="0"):
        main(["label", *map(str, bags), "--out", str(out), "--workers", "1"])
    return out


def content(dataset):
    images = {it.relative_to(dataset): it.read_bytes() for it in dataset.rglob("*.jpg")}
    with open_dataset(dataset) as opened:
        ranges = [opened.ranges(stored.id) for _, stored in opened.every_frame()]
        return (dataset / "labels.csv").read_text().splitlines(), images, ranges, opened.runs()


def meddle(action, *arguments, isolated=False):
    """Runs `atia label` under meddling.py, and gives that program's report."""
    command = [sys.executable, Path(__file__).with_name("meddling.py"), action, *arguments]
    if isolated and (not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode):
        pytest.skip("Ray is only started in a network namespace, and none can be made here")
    run = subprocess.run([*ISOLATED * isolated, *command], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_workers_give_the_dataset_of_a_serial_run_though_one_is_killed_and_a_bag_is_bad(
    bags, serial, tmp_path
):
    (bad := tmp_path / "bad.mcap").write_bytes(b"not a bag")
    report = meddle(
        "kill_worker", bags[0], bad, *bags[1:], bags[0], "--out", tmp_path / "out", "--workers", "2"
    )
    assert (report["killed"], report["status"]) == (1, 1)
    assert f"{bad}" in report["said"] and "1 of 5 recordings" in report["said"]
    assert f"{bags[0]} is labelled already" in report["said"]
    assert content(tmp_path / "out") == content(serial)
    assert not (tmp_path / "out/.parts").exists()


@pytest.mark.skipif(not find_spec("ray"), reason="needs the `fleet` extra")
def test_two_ray_nodes_give_the_same_though_a_worker_is_killed_and_a_bag_is_bad(bags, serial, tmp_path):
    report = meddle("two_nodes", *bags, tmp_path / "missing", "--out", tmp_path / "out", isolated=True)
    assert (report["killed"], report["nodes"], report["status"]) == (1, 2, 1), report["said"]
    assert "missing: no such file" in report["said"]
    assert content(tmp_path / "out") == content(serial)


@pytest.mark.skipif(not find_spec("ray"), reason="needs the `fleet` extra")
def test_a_cluster_that_atia_starts_listens_on_loopback_only(bags, tmp_path):
    report = meddle("watch", "--ray", bags[0], "--out", tmp_path / "out", isolated=True)
    assert report["status"] == 0, report["said"]
    assert report["listening"] and set(report["listening"]) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@pytest.mark.skipif(not find_spec("ray"), reason="needs the `fleet` extra")
def test_an_address_without_a_cluster_is_refused_at_once(bags, tmp_path):
    report = meddle("watch", bags[0], "--out", tmp_path / "out", "--ray", "127.0.0.1:6379", isolated=True)
    assert report["status"] == 1 and "no Ray cluster answers at 127.0.0.1:6379" in report["said"]
    assert not (tmp_path / "out").exists()


def test_a_recording_that_kills_every_worker_is_given_up(bags, tmp_path):
    report = meddle("kill_workers", *bags[:2], "--out", tmp_path / "out", "--workers", "2")
    assert (report["killed"], report["status"]) == (6, 1)
    assert report["said"].count("its worker died 3 times") == 2


@pytest.mark.parametrize(("action", "status"), [("interrupt", 130), ("kill_driver", -signal.SIGKILL)])
def test_a_driver_that_ends_leaves_no_worker_and_carries_on_later(
    atia, bags, serial, tmp_path, action, status
):
    arguments = [*bags, "--out", tmp_path / "out", "--workers", "2"]
    report = meddle(action, *arguments)
    assert (report["status"], report["survivors"]) == (status, 0)
    assert atia("label", *arguments)[0] == 0
    assert content(tmp_path / "out") == content(serial)


def test_workers_add_nothing_twice_and_replace_labels_only_when_asked(atia, bags, serial, tmp_path):
    out = shutil.copytree(serial, tmp_path / "out")
    arguments = ["label", *bags[:2], "--out", out, "--workers", "2"]
    assert atia(*arguments)[1].count("is labelled already") == 2
    assert atia(*arguments, "--lag", "3")[1].count("lag 15.0, now 3.0") == 2
    assert content(out) == content(serial)
    assert atia(*arguments, "--lag", "3", "--redo")[0] == 0
    with open_dataset(out) as dataset:
        assert sorted(run.settings["lag"] for run in dataset.runs()) == [3, 3, 15]
        assert sum(dataset.span(run).frames for run in dataset.runs()) == len(list(out.rglob("*.jpg")))


@pytest.fixture(scope="module")
def vehicles(bags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vehicles")
    for name, own in {"ann": bags[:2], "bob": bags[1:]}.items():
        with pytest.raises(SystemExit, match="0"):
            main(["label", *map(str, own), "--out", str(folder / name), "--workers", "1"])
    return folder / "ann", folder / "bob"


def test_merged_datasets_are_as_if_labelled_together_however_often_it_is_done(
    atia, vehicles, serial, tmp_path
):
    for _ in range(2):
        status, said = atia("merge", *vehicles, "--out", tmp_path / "depot")
        assert status == 0 and "There already" in said
        assert content(tmp_path / "depot") == content(serial)


def test_forgetting_in_the_depot_names_the_vehicles_and_no_merge_undoes_it(atia, vehicles, tmp_path):
    depot, before = tmp_path / "depot", content(vehicles[0])
    atia("merge", *vehicles, "--out", depot)
    assert f"{vehicles[0]} (source dataset" in atia("forget", ADDRESS, depot)[1]
    forgotten = content(depot)
    atia("merge", *vehicles, "--out", depot)
    assert content(depot) == forgotten and content(vehicles[0]) == before
    assert str(depot) in [it.path for it in copies_of(vehicles[0])]


def test_a_merge_across_keys_or_policies_is_refused_before_anything_is_copied(atia, bags, vehicles, tmp_path):
    (tmp_path / "key").write_text("ab" * 32)
    (tmp_path / "policy.yaml").write_text("blur_heads: true")
    atia("label", bags[2], "--out", tmp_path / "keyed", "--key-file", tmp_path / "key")
    atia("label", bags[2], "--out", tmp_path / "policed", "--policy", tmp_path / "policy.yaml")
    for other, flags, cause in [("keyed", ["--mixed"], "another key"), ("policed", [], "another policy")]:
        status, said = atia("merge", vehicles[0], tmp_path / other, "--out", tmp_path / "depot", *flags)
        assert status == 1 and cause in said and not (tmp_path / "depot").exists()
    assert atia("merge", vehicles[0], tmp_path / "policed", "--out", tmp_path / "depot", "--mixed")[0] == 0
    assert "Choose another folder" in atia("merge", *vehicles, "--out", vehicles[0])[1]
