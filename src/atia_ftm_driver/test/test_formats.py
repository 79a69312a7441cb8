import random
import re

import pytest

from atia_core.errors import InputError
from atia_ftm_driver.formats.android import read_android
from atia_ftm_driver.formats.dwm1001 import Dwm1001Parser
from atia_ftm_driver.formats.esp32 import Esp32Parser
from atia_ftm_driver.formats.iw import IwParser
from atia_ftm_driver.formats.packets import PacketLogParser
from atia_ftm_driver.logs import recognise

A, B = "02:5e:00:00:00:0a", "02:5e:00:00:00:0b"
IW = f"""\
wdev 0x2 (phy #1): Peer measurements (cookie 7):
  Peer {A}: status=0 (SUCCESS) @5000000000 tsf=0
    FTM
      RSSI_AVG: 4294967236
      RTT_AVG: 20000
      RTT_VARIANCE: 1000000
      RTT_SPREAD: 900
  Peer {B}: status=0 (SUCCESS) @5100000000 (final)
    FTM
      RTT_AVG: -4000
wdev 0x2 (phy #1): peer measurement complete
"""
ESP32 = "".join(
    f"""\
\x1b[0;32mftm> \x1b[0mftm -I -c 16 -s {ssid}
I ({ms}) ftm_station: Requesting FTM session with Frm Count - 16, Burst Period - 200mSec (0: No Preference)
W ({ms}) wifi:Starting FTM session with {address} in 0.60 Sec
W ({ms + 340}) wifi:FTM session ends with 15 valid readings out of 15, Avg raw RTT: 600.1 nSec, Avg RSSI: -52
I ({ms + 600}) ftm_station: Estimated RTT - {ns} nSec, Estimated Distance - {ns * 0.15:.2f} meters\x1b[0m
"""
    for ssid, address, ms, ns in (("one", A, 9000, 140), ('"t w\\"o"', B, 9700, 90))
)
LEC = (
    "DIST,2,AN0,0A1F,1.00,2.00,0.50,4.25,AN1,0090,0.00,-3.10,0.00,9.50,POS,1.10,nan,0.20,61\n"
    "DIST,2,AN0,0090,0.00,-3.10,0.00,9.75,AN1,0A1F,1.00,2.00,0.50,4.50\n"
)
LES = "dwm> 0A1F[1.00,2.00,0.50]=4.25 0090[0.00,-3.10,0.00]=9.50 le_us=2500 est[1.10,0.40,0.20,61]\n"
PACKETS = '{"sent_ms": 9, "ranges": [{"anchor": "gate", "device": "ann", "range_m": 4.25, "t_ms": 8}]}\n'
ANDROID = f"Time (ms),BSSID,Status,Distance (mm),RSSI\n100,{A},0,4250,-60\n300,{B},0,-120,-61\n"
SAMPLES = {"iw": IW, "esp32": ESP32, "lec": LEC, "les": LES, "udp": PACKETS, "android": ANDROID}


def parsed(parser, text):
    return [result for line in text.split("\n") for result in parser.feed(line)] + parser.finish()


def ranges(results):
    return [(it.peer, round(it.range_m, 3)) for it in results if not it.failure]


def test_iw_gives_signed_ranges_whichever_fields_it_has():
    first, second = parsed(IwParser(), IW)
    assert first[:5] == pytest.approx((A, 2.99792, -60, 0.149896, 5e9), abs=1e-5)
    assert second[:5] == pytest.approx((B, -0.599585, None, None, 5.1e9), abs=1e-5)
    assert ranges(parsed(IwParser(), IW.replace("RTT_AVG", "DIST_AVG"))) == [(A, 20), (B, -4)]
    assert not ranges(parsed(IwParser(), IW.replace("RTT_AVG", "BURST_INDEX")))


def test_esp32_results_take_the_peer_of_their_command_and_the_middle_of_their_session():
    first, second = parsed(Esp32Parser(), ESP32)
    assert (first[:5], second[:2]) == (("one", 21, -52, None, 9_200_000_000), ('t w"o', 13.5))


def test_a_dwm1001_range_of_zero_is_none():
    assert ranges(parsed(Dwm1001Parser(), LES.replace("9.50", "0.00"))) == [("0A1F", 4.25)]


@pytest.mark.parametrize(
    ("parser", "text"), [(IwParser, IW), (Esp32Parser, ESP32), (Dwm1001Parser, LEC), (Dwm1001Parser, LES)]
)
def test_output_that_stops_anywhere_gives_no_wrong_range(parser, text):
    right = set(ranges(parsed(parser(), text)))
    for end in range(len(text)):
        assert set(ranges(parsed(parser(), text[:end]))) <= right, text[:end]


@pytest.mark.parametrize(("parser", "text"), [(IwParser, IW), (Esp32Parser, ESP32)])
def test_lost_lines_never_move_a_range_to_another_peer(parser, text):
    same = {A: "one", B: 't w"o'}
    right = {(same.get(peer, peer), range_m) for peer, range_m in ranges(parsed(parser(), text))}
    lines = text.split("\n")
    for start in range(len(lines)):
        for lost in (1, 2):
            found = ranges(parsed(parser(), "\n".join(lines[:start] + lines[start + lost :])))
            assert {(same.get(peer, peer), range_m) for peer, range_m in found if peer} <= right


def test_an_esp32_result_that_has_lost_a_character_gives_no_wrong_range():
    line = "Estimated RTT - 140 nSec, Estimated Distance - 21.00 meters"
    for at in range(len(line)):
        assert ranges(parsed(Esp32Parser(), line[:at] + line[at + 1 :])) == []


def test_a_lec_line_that_has_lost_a_few_characters_gives_no_wrong_range():
    """With no checksum, a longer loss can leave it well formed, and so can that of a range's tens."""
    line = LEC.split("\n")[0]
    for start in range(len(line)):
        for lost in range(1, 5):
            found = ranges(parsed(Dwm1001Parser(), line[:start] + line[start + lost :]))
            assert set(found) <= {("0A1F", 4.25), ("0090", 9.5)}


def mangled(text, draw):
    data = bytearray(text.encode())
    for _ in range(draw.randint(1, 4)):
        at, other = draw.randrange(len(data) + 1), draw.randrange(len(data) + 1)
        data[at : at + draw.choice([0, 1, 1, 5, 40])] = draw.choice(
            [b"", draw.randbytes(3), data[other : other + 30], b"9" * 400, b"-", b"\n", b"e99", b"nan", b'"']
        )
    return bytes(data)


@pytest.mark.parametrize("kind", SAMPLES)
def test_any_damage_gives_plausible_ranges_or_a_cause_that_quotes_nothing(tmp_path, kind):
    draw, path, read = random.Random(kind), tmp_path / "log", 0
    for _ in range(200):
        path.write_bytes(mangled(SAMPLES[kind], draw))
        try:
            results = [result for batch in recognise(path).read(path) for result in batch.results]
        except InputError as error:
            assert "02:5e" not in str(error)
            continue
        for result in results:
            read += 1
            assert (result.range_m is None) == bool(result.failure)
            assert 0 < abs(result.range_m or 1) <= 1000
            assert not re.search("5e:|0A1F|9999", (result.failure or "").replace(str(path), ""))
    assert read > 50


def test_a_log_of_packets_may_be_signed_and_drops_repeats():
    assert ranges(parsed(PacketLogParser(), "f" * 64 + " " + PACKETS + PACKETS)) == [("gate", 4.25)]


@pytest.fixture
def android(tmp_path):
    def android(text):
        (tmp_path / "log.csv").write_text(text)
        return list(read_android(tmp_path / "log.csv"))

    return android


@pytest.mark.parametrize(
    "text",
    [
        f"rangingTimestampMillis,macAddress,distanceMm,distanceStdDevMm,rssi\n2500,{A},-120,300,-60",
        f"#<Time(ms)>,<True Range(m)>,<Est. Range(m)>,<Std dev(m)>,<RSSI(dBm)>,<AP-MAC>\n"
        f"2500, 9, -0.12, 0.3, -60, {A}",
        f"Walk 3\n\nBSSID;RSS (dBm);time_s;DISTANCE_CM;std_dev_cm;Bandwidth\n{A};-60;2,5;-12;30",
    ],
)
def test_android_logs_are_read_by_their_headings(android, text):
    (result,) = android(text)
    assert result[:5] == pytest.approx((A, -0.12, -60, 0.3, 2.5e9))


def test_android_results_that_are_no_ranges_are_named(android):
    rows = [
        "1,0,5000,200,true,false",
        "1,0,5000,200,true,false",
        "2,0,5000,200,true,false",
        "3,0,6000,200,false,true",
        "4,0,2400000,200,false,false",
        ",1,,,,",
        "5,2,0,0,false,false",
        "6,0,7x00,200,true,false",
        "7,0,71",
    ]
    header = "mac,timestamp,status,distance_mm,std_mm,is80211mcMeasurement,is80211azNtbMeasurement\n"
    results = android(header + "\n".join(f"{A},{row}" for row in rows))
    expected = [5, "repeat", "repeat", 6, "neither", "no result", "not an 802.11mc", "line 9", "stops before"]
    for result, wanted in zip(results, expected, strict=True):
        assert wanted in result.failure if result.failure else result.range_m == wanted


@pytest.mark.parametrize(
    "text", [f"time,mac,distance\n1,{A},4", f"time,mac,distance_m\n1.5,{A},4", f"mac;distance_mm\n{A};4.250"]
)
def test_an_android_unit_is_never_guessed(android, text):
    with pytest.raises(InputError, match=r"has no unit|thousands"):
        android(text)
