import csv
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from atia_core.error_models import error_model
from atia_core.simulation import FIELD, PAPER, RangeErrors, SimulatedRadio

EXAMPLES = Path(__file__).parents[3] / "launch/examples"
LOGS = Path(__file__).parents[4] / "shared/ranging"
YARD = {"a": (-17, -11, 3), "b": (17, -11, 2.5), "c": (17, 11, 3), "d": (-17, 11, 2.5)}
FENCE = {name: YARD[name] for name in "ab"}
ADDRESS = "0a:1b:2c:3d:4e:5f"


def eight(t_s, speed_mps=1.4, phase=0):
    """A figure of eight, at about that speed."""
    angle = np.asarray(t_s) * speed_mps / 14 + phase
    return np.stack([15 * np.sin(angle), 7 * np.sin(2 * angle)], axis=-1)


def measure(anchors=YARD, errors=FIELD, seconds=60, device="tag", blocked=lambda *_: False, seed=0, **path):
    radio, rows = SimulatedRadio(errors, seed), []
    for step, t_s in enumerate(np.arange(0, seconds, 1 / 3 / len(anchors))):
        name, xyz = list(anchors.items())[step % len(anchors)]
        place = (*eight(t_s, **path), 1)
        if it := radio.measure(round(t_s * 1e9), name, xyz, device, place, blocked(name, t_s)):
            rows.append({"t": t_s, "anchor": name, "device": device, "range_m": it.range_m})
            rows[-1] |= {"rssi_dbm": it.rssi_dbm, "true_range_m": np.linalg.norm(np.subtract(xyz, place))}
    return rows


def changed(rows, **columns):
    return [row | {name: change(row) for name, change in columns.items()} for row in rows]


def save(path, rows, without=()):
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, [name for name in rows[0] if name not in without], extrasaction="ignore")
        table.writeheader()
        table.writerows(rows)
    return path


def anchor_rows(anchors, **more):
    return [{"anchor": name, "x": x, "y": y, "z": z} | more for name, (x, y, z) in anchors.items()]


def save_rig(path, anchors, more=""):
    lines = [f'  "{name}": {{parent: world, xyz: {list(xyz)}{more}}}' for name, xyz in anchors.items()]
    path.write_text("\n".join(["anchors:", *lines]))
    return path


def columns(rows, *names):
    return np.array([[float(row[name]) for name in names] for row in rows]).T


def misses_m(rows, **path):
    return np.hypot(*(columns(rows, "x", "y") - eight(*columns(rows, "t"), **path).T))


@pytest.fixture
def locate(atia, tmp_path):
    """Gives the rows that were written, or None, and all that was printed."""

    def run(ranges, *options, anchors=YARD, without=()):
        out = tmp_path / "tracks.csv"
        out.unlink(missing_ok=True)
        if anchors:
            rows = anchor_rows(anchors) if isinstance(anchors, dict) else anchors
            options += ("--anchors", save(tmp_path / "anchors.csv", rows, without))
        status, said = atia("locate", save(tmp_path / "yard.csv", ranges, without), "--out", out, *options)
        assert out.exists() == (status == 0)
        return list(csv.DictReader(out.read_text().splitlines())) if status == 0 else None, said

    return run


@pytest.mark.parametrize("speed_mps", [0.2, 1.4, 6])
def test_the_defaults_follow_a_trolley_a_walker_and_a_cyclist(locate, speed_mps):
    rows, _ = locate(measure(seconds=90, speed_mps=speed_mps))
    assert list(rows[0])[:5] == ["t", "device", "x", "y", "z"]
    assert (np.quantile(misses_m(rows, speed_mps=speed_mps), [0.5, 0.95]) < (0.9, 2)).all()
    assert np.median(columns(rows, "speed")) == pytest.approx(speed_mps, rel=0.25)


def test_a_precise_radio_gives_a_precise_track(locate):
    rows, _ = locate(measure(errors=RangeErrors(noise_m=0.05)))
    assert np.median(misses_m(rows)) < 0.08
    assert np.median(columns(rows, "std_x")) < 0.25


def test_the_stated_region_holds_the_truth_without_being_idle(locate):
    rows, _ = locate([row for n in range(4) for row in measure(device=f"tag{n}", seed=n)])
    t_s, x, y, std_x, std_y, corr = columns(rows, "t", "x", "y", "std_x", "std_y", "corr_xy")
    u, v = ((x, y) - eight(t_s).T) / (std_x, std_y)
    deviations = (u**2 - 2 * corr * u * v + v**2) / (1 - corr**2)
    assert np.mean(deviations < 5.99) > 0.9
    assert np.quantile(deviations, 0.95) > 1.5


@pytest.mark.parametrize("without", [(), ("rssi_dbm",)])
def test_a_blocked_path_is_reported_and_does_not_bend_the_track(locate, without):
    def hidden(anchor, t_s):
        return anchor == "c" and 20 < t_s < 40

    ranges = measure(errors=PAPER, blocked=hidden)
    ranges = changed(ranges, range_m=lambda it: it["range_m"] + 6 * hidden(it["anchor"], it["t"]))
    rows, _ = locate(ranges, without=without)
    t_s, blocked = columns(rows, "t", "blocked")
    assert blocked[(t_s > 22) & (t_s < 38)].mean() == pytest.approx(1, abs=0.1)
    assert blocked[(t_s < 18) | (t_s > 42)].mean() < 0.1
    assert misses_m(rows).max() < 1.2


def test_clustering_finds_the_time_in_which_the_radio_was_bad(locate):
    random = np.random.default_rng(0)
    noisy = changed(
        measure(errors=PAPER, seconds=150),
        range_m=lambda it: it["range_m"] + (60 < it["t"] < 90) * random.exponential(4),
    )
    rows, _ = locate(noisy)
    flagged, (t_s,) = np.array([row["doubt"] == "cluster" for row in rows]), columns(rows, "t")
    assert flagged[(t_s > 62) & (t_s < 88)].mean() > 0.7
    assert flagged[(t_s < 58) | (t_s > 92)].mean() < 0.1


def test_rows_cover_the_logs_own_clock_and_no_long_silence(locate):
    heard = [row for row in measure() if not 20 < row["t"] < 40]
    rows, _ = locate(changed(heard, t=lambda it: it["t"] + 1.7e9))
    t_s = columns(rows, "t")[0] - 1.7e9
    assert (t_s[0], t_s[-1]) == pytest.approx((0, 60), abs=0.2)
    assert np.sort(np.diff(t_s))[-2:] == pytest.approx([0.1, 20], abs=0.2)


def test_columns_of_truth_and_the_order_of_rows_change_nothing(locate):
    ranges = measure()
    plain, _ = locate(ranges, without=["true_range_m"])
    misleading = changed(ranges, x=lambda _: 99, y=lambda _: "n/a", true_range_m=lambda _: 1)
    assert locate(misleading)[0] == plain
    shuffled = list(np.random.default_rng(0).permutation(ranges))
    for reordered in (ranges[::-1], sorted(ranges, key=lambda it: it["anchor"]), shuffled):
        assert locate(reordered)[0] == plain


@pytest.mark.parametrize("without", [(), ("run",)])
def test_runs_whose_clocks_restart_are_kept_apart(locate, without):
    first, second = (changed(measure(phase=n), run=lambda _, n=n: n) for n in (1, 2))
    rows, _ = locate(first + second, without=without)
    for run in (1, 2):
        assert np.median(misses_m([row for row in rows if row["run"] == str(run)], phase=run)) < 1


def test_zeros_are_counted_and_anchors_need_no_height(locate):
    ranges = measure()
    ranges[::10] = changed(ranges[::10], range_m=lambda _: 0)
    rows, said = locate(ranges, without=["z"])
    assert np.median(misses_m(rows)) < 1
    assert f"{len(ranges[::10])} ranges that are negative or zero" in said


def test_the_scene_is_the_logs_name_or_the_option_and_is_never_guessed(locate):
    ranges, elsewhere = measure(), anchor_rows(dict.fromkeys(YARD, (0, 0, 3)), scene="hall")
    assert locate(ranges, anchors=elsewhere + anchor_rows(YARD, scene="Yard"))[0]
    both = elsewhere + anchor_rows(YARD, scene="dock")
    assert "choose one of hall, dock with --scene" in locate(ranges, anchors=both)[1]
    assert np.median(misses_m(locate(ranges, "--scene", "dock", anchors=both)[0])) < 1


def test_addresses_match_in_any_spelling_and_reach_no_output(locate, tmp_path):
    ranges = measure(YARD | {"0A-1B-2C-00-00-01": (0, 12, 3)}, device=ADDRESS) + measure(device="=cmd()")
    rig = save_rig(tmp_path / "rig.yaml", {"0a1b2c000001": (0, 12, 3)})
    rows, said = locate(ranges, "--rig", rig)
    assert sorted({row["device"][:5] for row in rows}) == ["'=cmd", "anon-"]
    assert not re.search("1b.?2c", str(rows) + said + locate(ranges)[1], re.IGNORECASE)


def test_a_rig_overrides_the_table_and_its_offsets_are_used(locate, tmp_path):
    ranges = changed(measure(FENCE, PAPER), range_m=lambda it: it["range_m"] + 25)
    assert "give each anchor's `offset_m`" in locate(ranges, "--side", 0, 0, anchors=FENCE)[1]
    rig = save_rig(tmp_path / "rig.yaml", FENCE, ", offset_m: 25")
    for table in (None, dict.fromkeys(FENCE, (1, 2, 3))):
        rows, said = locate(ranges, "--side", 0, 0, "--rig", rig, anchors=table)
        assert np.median(misses_m(rows)) < 0.8
        assert "cannot check each other" in said


@pytest.mark.parametrize("offsets_m", [{"a": 25}, {"a": 23, "b": 27, "c": 25, "d": 26}])
def test_radios_that_read_25_m_long_are_found_out(locate, offsets_m):
    rows, said = locate(changed(measure(), range_m=lambda it: it["range_m"] + offsets_m.get(it["anchor"], 0)))
    assert np.median(misses_m(rows)) < 1.2
    assert re.findall(r"Anchor (\w) seems to read 2", said) == list(offsets_m)


def test_anchors_nearly_in_line_give_a_doubt_as_wide_as_the_mirror(locate):
    anchors = FENCE | {"e": (0, -10.4, 3)}
    rows, said = locate(measure(anchors), anchors=anchors)
    assert np.mean([row["doubt"] == "mirror" for row in rows]) > 0.9
    assert np.median(columns(rows, "std_y")) > 8
    assert "mirror images" in said


def test_a_device_that_cannot_be_located_is_named_and_the_others_are_kept(locate):
    lonely = [row for row in measure(device="lonely") if row["anchor"] == "a"]
    broken = changed(measure(device="broken"), range_m=lambda _: 3)
    rows, said = locate(measure() + lonely + broken)
    assert {row["device"] for row in rows} == {"tag"}
    assert "Left out 'lonely': never heard by two" in said
    assert "Left out 'broken': no track fits" in said


@pytest.mark.parametrize(
    ("heard", "anchors", "factor", "message"),
    [
        ("a", YARD, 1, "a distance and no direction"),
        ("ab", YARD, 1, "--side X Y"),
        ("abcd", FENCE, 1, "no position for anchor c, d"),
        ("abcd", YARD, 1000, "not millimetres"),
        ("abcd", YARD, 3.28, "if they were in feet"),
        ("abcd", YARD, 0, "no usable range"),
        ("abcd", anchor_rows(YARD, frame="camera"), 1, "rides on a camera"),
        ("abcd", anchor_rows(YARD, z=412), 1, "--device-z"),
        ("abcd", anchor_rows(YARD) + anchor_rows({"a": (0, 0, 3)}), 1, "already has another position"),
        ("abcd", YARD | {"a": YARD["b"], "b": YARD["a"]}, 1, "check the anchors' names and positions"),
    ],
)
def test_what_cannot_be_located_is_refused_with_its_cause(locate, heard, anchors, factor, message):
    ranges = [row for row in measure() if row["anchor"] in heard]
    rows, said = locate(changed(ranges, range_m=lambda it: it["range_m"] * factor), anchors=anchors)
    assert rows is None
    assert message in said


def test_an_input_is_never_overwritten(atia, tmp_path):
    ranges, rig = save(tmp_path / "r.csv", measure()), save_rig(tmp_path / "rig.yaml", YARD)
    before = ranges.read_bytes()
    assert "one of the inputs" in atia("locate", ranges, "--rig", rig, "--out", ranges)[1]
    assert ranges.read_bytes() == before


@pytest.mark.skipif(not LOGS.exists(), reason="needs the real ranging logs in ../shared")
def test_intels_real_logs_are_located_within_75_cm(atia, tmp_path):
    errors_m, out = [], tmp_path / "tracks.csv"
    for log in LOGS.glob("intel/office*.csv"):
        assert atia("locate", log, "--anchors", log.with_name("anchors.csv"), "--out", out)[0] == 0
        found, truth = (columns(csv.DictReader(it.read_text().splitlines()), *"txy") for it in (out, log))
        errors_m += [*np.hypot(*(np.interp(truth[0], found[0], found[n]) - truth[n] for n in (1, 2)))]
    assert (np.quantile(errors_m, [0.5, 0.95]) < (0.75, 2.3)).all()


@pytest.fixture
def plan(atia, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *options: atia("plan", *options)


@pytest.mark.parametrize("rig", ["pole_rig", "vehicle_rig"])
def test_the_example_rigs_are_mapped(plan, rig):
    status, said = plan(EXAMPLES / f"{rig}.yaml", "--camera", EXAMPLES / "camera.yaml")
    assert status == 0
    assert "A tracked walker in view is off by" in said
    assert cv2.imread(f"{rig}_plan.png").std() > 30


def test_one_anchor_is_mapped_whatever_its_name(plan, tmp_path):
    status, said = plan(save_rig(tmp_path / "$x^$.yaml", {"$a_{$": (0, 0, 3)}), "--errors", "S3")
    assert status == 0
    assert "a distance and no position" in said


def test_the_plan_foretells_what_locate_achieves(plan, locate, tmp_path):
    _, said = plan(save_rig(tmp_path / "rig.yaml", YARD), "--area", -15, -7, 15, 7)
    planned_m = list(map(float, re.search(r"walker.* by (\S+) m .* and (\S+) m", said).groups()))
    rows, _ = locate([row for n in range(6) for row in measure(device=f"tag{n}", seed=n)])
    assert np.quantile(misses_m(rows), [0.5, 0.95]) == pytest.approx(planned_m, rel=0.3)


@pytest.mark.parametrize(("without", "share"), [((), 0.2), (("true_range_m",), 0.4)])
def test_a_fit_recovers_the_errors_that_made_the_log(plan, tmp_path, without, share):
    log = save(tmp_path / "log.csv", measure(seconds=300), without)
    status, said = plan(save_rig(tmp_path / "yard.yaml", YARD), "--fit", log)
    assert status == 0
    assert ("own tracks" in said) == bool(without)
    fitted = error_model("yard_errors.yaml")
    assert fitted.multipath_m == pytest.approx(FIELD.multipath_m, rel=share)
    assert fitted.noise_m == pytest.approx(FIELD.noise_m, rel=0.25)
    assert fitted.wild_share == pytest.approx(FIELD.wild_share, rel=0.4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--errors", "s9"], "choose one of field, paper, s0"),
        (["--errors", "bad.yaml"], "from 0 to 100 m"),
        (["--out", "map.pdf"], "PNG"),
        (["--area", 0, 0, 0, 5], "each side"),
        (["--camera", EXAMPLES / "camera.yaml"], "places no camera"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(plan, tmp_path, options, message):
    Path("bad.yaml").write_text("errors: {noise_m: -1}")
    status, said = plan(save_rig(tmp_path / "rig.yaml", YARD), *options)
    assert status == 1
    assert message in said
