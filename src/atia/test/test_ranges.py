import csv
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pytest
import yaml

from atia.bringup import Arguments, plan
from atia.config import load_config
from atia_core.recordings.range_log import FIRST_FRAME_NS, RangeLog
from atia_core.yaml_files import validated
from atia_ftm_driver.settings import RangingNodeSettings

GATE, SHED = "02:5e:00:00:00:0a", "02:5e:00:00:00:0b"
PHONE_LOG = f"Time (ms),BSSID,Status,Distance (mm)\n81000,{GATE},0,4250\n81250,{SHED},0,-120\n,{SHED},1,\n"
UWB_LOG = "0A1F[1.00,2.00,0.50]=4.25 0090[0.00,3.10,0.00]=9.50\n" * 2
LOG = "t,anchor,device,range_m\n0,roof,ann,4.5\n0.2,roof,bob,7.25\n"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def convert(atia, tmp_path):
    """Gives the rows as a recording reads them, and all that was printed."""

    def convert(text, *options):
        (tmp_path / "log").write_text(text)
        status, said = atia("ranges", "log", "--out", "ranges.csv", *options)
        assert status == 0, said
        return recorded(tmp_path / "ranges.csv"), said

    return convert


def recorded(path):
    return [((it.stamp_ns - FIRST_FRAME_NS) / 1e9, *it[1:4]) for it in RangeLog(path).readings(str)]


def until(condition):
    deadline_s = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


@pytest.fixture
def command():
    started = []

    def start(*words, **options):
        started.append(subprocess.Popen([sys.executable, "-m", "atia", "ranges", *words], **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def replaying(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    (tmp_path / "atia.yaml").write_text("radios: {log: {kind: replay, file: log.csv, loop_s: 0.4}}")
    return ("--config", "atia.yaml")


@pytest.fixture
def port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def test_a_log_becomes_a_recordings_ranges_without_its_addresses(convert, tmp_path):
    rows, said = convert(PHONE_LOG)
    assert [(t_s, device, range_m) for t_s, _, device, range_m in rows] == [
        (0, "phone", 4.25),
        (0.25, "phone", -0.12),
    ]
    assert f"No range from {rows[1][1]}: the phone got no result" in said
    assert "02:5e" not in said + (tmp_path / "ranges.csv").read_text()


def test_a_logs_anchors_can_be_named_and_its_times_lined_up(convert):
    rows, said = convert(
        PHONE_LOG, "--anchor", f"gate={GATE.upper()}", "--device", "ann=phone", "--zero", "80"
    )
    assert rows == [(1, "gate", "ann", 4.25)]
    assert "anchors that are not listed are ignored" in said


def test_a_log_without_times_says_so(convert):
    rows, said = convert(UWB_LOG, "--period", "0.5", "--carried", "--name", "ann")
    assert rows[1:3] == [(0, "0090", "ann", 9.5), (0.5, "0A1F", "ann", 4.25)]
    assert "has no times" in said


def test_time_runs_on_when_a_logs_clock_restarts(convert):
    line = "I ({}) ftm_station: Estimated RTT - 20 nSec, Estimated Distance - 3.00 meters\n"
    rows, said = convert("\0\0" + "".join(map(line.format, (90_000, 91_000, 700, 1700))))
    assert [t_s for t_s, *_ in rows] == [0, 1, 1.4, 2.4]
    assert "starts again" in said


def test_a_ranges_csv_keeps_its_times(convert):
    rows, _ = convert("Walk\nT;Anchor;Device;Range m\n12,5;roof;ann;4,5\n")
    assert rows == [(12.5, "roof", "ann", 4.5)]


def test_a_senders_names_stay_text(convert):
    rows, said = convert(json.dumps({"ranges": [{"anchor": "=1+1", "device": "\x1b[2J[b]", "range_m": 2}]}))
    assert rows == [(0, "'=1+1", "?[2J[b]", 2)]
    assert "\x1b" not in said


def test_converting_loses_no_earlier_file(convert, atia, tmp_path):
    (tmp_path / "ranges.csv").write_text(LOG)
    convert(UWB_LOG)
    convert(UWB_LOG)
    assert [path.read_text() for path in tmp_path.glob("ranges.*.csv")] == [LOG]
    assert "is one of the inputs" in atia("ranges", "ranges.csv", "--out", "ranges.csv")[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "Give a log"),
        ("absent.txt", "No such file"),
        ("atia.yaml", "not a log of ranges"),
        ("log.csv --esp32 port", "one log or one radio"),
        ("log.csv --seconds 3", "does not go with a log"),
        ("log.csv --zero enter", "takes seconds"),
        ("--esp32 port", "only the devices that you list"),
        ("--iw wlan9 --device ann=tag", "ann needs its hardware address"),
        ("--config atia.yaml --out log.csv", "exists already"),
        ("--config atia.yaml --device ann", "does not go with --config"),
        ("--config atia.yaml --zero 12", "over a day from now"),
        ("--config atia.yaml --send nowhere", "HOST:PORT"),
        ("--esp32 port --device tag --seconds 0.2 --out new.csv", "does not exist; plug the radio in"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_files_as_they_were(atia, tmp_path, replaying, words, cause):
    status, said = atia("ranges", *words.split())
    assert (status, cause in said) == (1, True), said
    assert {path.name for path in tmp_path.iterdir()} == {"atia.yaml", "log.csv"}
    assert (tmp_path / "log.csv").read_text() == LOG


def test_without_a_terminal_each_range_is_a_line(atia, replaying):
    status, said = atia("ranges", *replaying, "--seconds", "0.3")
    assert status == 0
    assert ["0.2000", "roof", "bob", "7.2500"] in [line.split() for line in said.splitlines()]


def test_a_recording_is_on_disk_as_it_goes_and_ctrl_c_ends_it_well(command, replaying, tmp_path):
    out, (near, far) = tmp_path / "walk" / "ranges.csv", os.openpty()
    terminal = os.environ | {"TERM": "xterm"}
    process = command(*replaying, "--out", out, stdout=far, stderr=subprocess.PIPE, text=True, env=terminal)
    os.close(far)
    until(lambda: out.exists() and out.read_text().count("\n") > 3)
    process.send_signal(signal.SIGINT)
    screen = b""
    with suppress(OSError), os.fdopen(near, "rb", buffering=0) as file:
        while shown := file.read(9999):
            screen += shown
    assert process.wait(30) == 0
    assert f"{len(recorded(out))} ranges are in" in process.stderr.read()
    assert all(word in screen for word in (b"rate_hz", b"bob", b"7.2500", b"log: ranging"))


def test_enter_sets_the_zero_and_earlier_ranges_are_kept(command, replaying, tmp_path):
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    process = command(
        *replaying, "--out", "out.csv", "--zero", "enter", "--seconds", "0.5", text=True, **pipes
    )
    until(lambda: "log: ranging" in process.stderr.readline())
    process.communicate("\n", 30)
    times_s = [t_s for t_s, *_ in recorded(tmp_path / "out.csv")]
    assert times_s[0] < -0.9 and times_s[-1] > 0.25


def test_ranges_that_are_sent_arrive_with_their_times(command, replaying, tmp_path, port):
    (tmp_path / "key").write_text("k" * 32)
    shared = ("--shared-key-file", "key", "--zero", str(time.time()))
    command(*replaying, "--send", f"localhost:{port}", "--out", "sent.csv", *shared)
    command("--udp", port, "--device", "Bob B.=bob", "--out", "received.csv", *shared)
    out = tmp_path / "received.csv"
    until(lambda: out.exists() and out.read_text().count("\n") > 3)
    received = list(csv.DictReader(out.read_text().splitlines()))
    assert {(row["anchor"], row["device"], row["range_m"]) for row in received} == {
        ("roof", "Bob B.", "7.2500")
    }
    sent_s = [t_s for t_s, _, device, _ in recorded(tmp_path / "sent.csv") if device == "bob"]
    assert all(min(abs(float(row["t"]) - t_s) for t_s in sent_s) < 0.1 for row in received)


def test_device_lists_reach_the_node_as_they_were_configured(tmp_path):
    (tmp_path / "atia.yaml").write_text(f"""
        radios:
          wifi: {{kind: iw, interface: wlan9, devices: {{Ann B.: {GATE} cf=2437}}}}
          uwb: {{kind: dwm1001, port: tty, anchors: [0090, 1e10]}}
          phones: {{kind: udp, devices: [no], shared_key_file: key}}
    """)
    nodes = plan(Arguments(config=tmp_path / "atia.yaml"), tmp_path)["nodes"]
    parameters = yaml.safe_load(json.dumps(nodes[-1]["settings"]))
    radios = {}
    for path, value in parameters.items():
        if path.startswith("radios.") and value != "":
            radios.setdefault(path.split(".")[1], {})[path.split(".")[2]] = value
    given = validated({"radios": radios}, RangingNodeSettings, "parameters")
    assert given.radios == load_config(tmp_path / "atia.yaml").radios
