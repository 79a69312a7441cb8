import time
from itertools import islice
from math import dist
from threading import Event

import numpy as np
import pytest

from atia_core.error_models import errors_text
from atia_core.errors import InputError
from atia_core.rig import Rig
from atia_core.simulation import RangeErrors
from atia_core.yaml_files import validated
from atia_ftm_driver.backends.simulated import Simulated
from atia_ftm_driver.settings import SimulationSettings

RIG = Rig(
    cameras={"front": {"parent": "base_link", "xyz": (1, 0, 2), "rpy_deg": (0, 0, 0)}},
    anchors={
        "roof": {"parent": "base_link", "xyz": (0, 0, 2)},
        "side": {"parent": "camera", "xyz": (1, 0, 0)},
    },
)


def test_simulated_ranges_are_distances_from_the_rigs_anchors_at_the_given_rate():
    settings = SimulationSettings(kind="simulate", devices=10, rate_hz=100, errors="paper")
    backend = Simulated(settings, RIG, time.time_ns())
    readings = list(islice(backend.measure(Event()), 600))
    anchors = {"roof": (0, 0, 2), "side": (1, -1, 2)}
    errors_m = [
        it.range_m - dist(anchors[it.anchor], backend.position(int(it.device[3:]) - 1, it.stamp_ns))
        for it in readings
    ]
    assert (np.mean(errors_m), np.std(errors_m)) == pytest.approx((0, 0.54), abs=0.1)
    assert np.median(np.diff([it.stamp_ns for it in readings])) == 10**9 / 2000
    assert len({(it.anchor, it.device) for it in readings}) == 20


def test_a_simulation_needs_its_anchors_in_one_frame():
    rig = Rig(
        anchors={"a": {"parent": "world", "xyz": (0, 0, 0)}, "b": {"parent": "base_link", "xyz": (0, 0, 0)}}
    )
    with pytest.raises(InputError, match="in one frame"):
        Simulated(SimulationSettings(kind="simulate"), rig, 0)


def test_a_simulation_takes_fitted_errors_from_beside_its_settings(tmp_path):
    (tmp_path / "site.yaml").write_text(errors_text(RangeErrors(noise_m=0, mean_offset_m=25)))
    given = {"kind": "simulate", "devices": 1, "errors": "site.yaml"}
    settings = validated(given, SimulationSettings, "settings", folder=tmp_path)
    as_parameters = validated(settings.model_dump(mode="json"), SimulationSettings, "parameters")
    backend = Simulated(as_parameters, RIG, time.time_ns())
    reading = next(backend.measure(Event()))
    assert reading.range_m == pytest.approx(25 + dist((0, 0, 2), backend.position(0, reading.stamp_ns)))


def test_a_misspelt_error_model_is_refused_with_the_choices():
    with pytest.raises(InputError, match="field, paper, s0, s1, s2, s3"):
        validated({"kind": "simulate", "errors": "feld"}, SimulationSettings, "settings")
