"""Real radios' output, which is kept beside the project."""

import csv
from pathlib import Path

import pytest

CAPTURES = Path(__file__).parents[4] / "shared" / "captures"

pytestmark = pytest.mark.skipif(not CAPTURES.is_dir(), reason="the radios' captures are not in ../shared")

LEC = [3.44, 5.68, 7.76, 8.73, 1.61, 2.15, 4.23, 4.37, 2.2, 2.23, 3.13]


@pytest.mark.parametrize(
    ("capture", "ranges_m", "words"),
    [
        ("iw/success.txt", [7.3265], ["-50   0.2927"]),
        ("iw/success_lci.txt", [13.3381], ["-47   0.1991"]),
        ("iw/no_response.txt", [], ["no response"]),
        ("iw/unsupported.txt", [], ["not supported by this card"]),
        ("esp32/readme_success.txt", [5.07], []),
        ("esp32/c3_report.txt", [75], ["-40"]),
        ("esp32/arduino_c3.txt", [27.6], ["No range: no valid measurement", "no times"]),
        ("esp32/s3_failures.txt", [], ["rejected", "no valid measurement", "stops before the result"]),
        ("esp32/c6_unsupported.txt", [], ["initiator mode is not supported"]),
        ("android/wifirttscan.csv", [1.521, 1.716, 1.56, 1.755, 4.353, 1.989, 2.146], []),
        ("android/uji_logger.csv", [8.593, 9.685, 8.02, 8.293], ["got no result"]),
        ("dwm1001/lec.txt", LEC, ["no times"]),
        ("dwm1001/les.txt", [3.38, 5.49, 7.73, 9.01], []),
        ("dwm1001/lec_garbled.txt", [], ["garbled"]),
        ("dwm1001/lep.txt", [], ["use `lec`"]),
    ],
)
def test_a_capture_gives_its_known_reading(atia, tmp_path, capture, ranges_m, words):
    status, said = atia("ranges", CAPTURES / capture, "--out", tmp_path / "ranges.csv")
    written = (tmp_path / "ranges.csv").read_text()
    assert status == 0
    assert [float(row["range_m"]) for row in csv.DictReader(written.splitlines())] == ranges_m
    assert all(each in said for each in words)
    assert "02:00:00" not in said + written
