import time
from itertools import islice
from threading import Event

import pytest

from atia_core.health import Level
from atia_core.rig import Rig
from atia_ftm_driver import radio
from atia_ftm_driver.backends.base import Measurement
from atia_ftm_driver.radio import Radio, make_backend
from atia_ftm_driver.settings import ReplaySettings

HOUR_AGO_NS = time.time_ns() - 3600 * 10**9  # Everything is due at once.
LOG = """\
t,anchor,device,range_m,rssi_dbm
0.5,roof,ann,4.5,-61
-1,roof,bob,9,
0.25,gate,ann,7,-70
3,roof,ann,4,-60
"""


def replay(tmp_path, text=LOG, start_ns=HOUR_AGO_NS, **settings):
    if text is not None:
        (tmp_path / "log.csv").write_text(text)
    return make_backend(
        "log", ReplaySettings(kind="replay", file=tmp_path / "log.csv", **settings), Rig(), start_ns
    )


def played(backend, most=None):
    return [((it.stamp_ns - HOUR_AGO_NS) / 1e9, *it[1:]) for it in islice(backend.measure(Event()), most)]


@pytest.mark.parametrize(
    "text", [LOG, "Site 4\n\n" + LOG.replace(",", ";").replace(".", ",").replace("t;", "T;", 1)]
)
def test_a_log_is_played_in_order_with_its_own_times(tmp_path, text):
    assert played(replay(tmp_path, text)) == [
        (-1, "roof", "bob", 9, None, None),
        (0.25, "gate", "ann", 7, -70, None),
        (0.5, "roof", "ann", 4.5, -61, None),
        (3, "roof", "ann", 4, -60, None),
    ]


def test_a_garbled_line_is_reported_without_its_text(tmp_path):
    backend = replay(tmp_path, LOG + "4,roof,ann,aa:bb:cc:dd:ee:01,-60\n")
    assert len(played(backend)) == 4
    assert "line 6" in backend.caveat
    assert "aa:bb" not in backend.caveat


def test_a_loop_keeps_step_with_its_video(tmp_path):
    assert [t_s for t_s, *_ in played(replay(tmp_path, loop_s=2), 7)] == [-1, 0.25, 0.5, 2.25, 2.5, 4.25, 4.5]


def test_no_reading_comes_before_its_time(tmp_path):
    for measurement in islice(replay(tmp_path, start_ns=time.time_ns()).measure(Event()), 3):
        assert measurement.stamp_ns <= time.time_ns()


@pytest.mark.parametrize(
    "line", ["4,roof,ann,5e:00:00:07,-60", "5e:00:00:07,roof,ann,4", "4,roof,5.00007E+11,4"]
)
def test_a_log_that_is_refused_is_reported_without_its_text(tmp_path, until, line):
    running = Radio("log", replay(tmp_path, LOG + f"{line}\n" * 9), print)
    until(lambda: running.status().level == Level.ERROR)
    running.close()
    message = running.status().message.removeprefix(f"no ranges: {tmp_path}")
    assert "line 6" in message
    assert "07" not in message


def test_a_bug_in_a_back_end_is_reported_without_its_text_and_survived(monkeypatch, until):
    class Buggy:
        caveat, mended = None, False

        def measure(self, stop):
            yield Measurement(1, "roof", "ann", 2.0 if self.mended else float("5e:00:00:07"))

    monkeypatch.setattr(radio, "RETRY_S", 0.05)
    backend, heard = Buggy(), []
    running = Radio("buggy", backend, heard.append)
    until(lambda: running.status().level == Level.ERROR)
    assert "ValueError in test_backends.py" in running.status().message
    assert "5e:" not in running.status().message
    backend.mended = True
    until(lambda: heard)


def test_a_radio_names_its_fault_and_tries_again(tmp_path, monkeypatch, until):
    monkeypatch.setattr(radio, "RETRY_S", 0.05)
    heard = []
    running = Radio("log", replay(tmp_path, None), heard.append)
    until(lambda: running.status().level == Level.ERROR)
    assert "log.csv: missing" in running.status().message
    (tmp_path / "new.csv").write_text(LOG)
    (tmp_path / "new.csv").rename(tmp_path / "log.csv")
    until(lambda: "come to its end" in running.status().message)
    running.close()
    assert len(heard) == 4
