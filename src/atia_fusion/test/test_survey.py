import numpy as np
import pytest

from atia_fusion.survey import Survey, Unknown


def surveyed(*findings):
    """A survey of one anchor's offset, from tracks and devices that each measured it to 10 cm."""
    survey = Survey({})
    numbers = survey.find([Unknown("offset", ("roof",))])
    for track, device, offset_m in findings:
        survey.observe(numbers, np.eye(1), np.array([offset_m]), 100 * np.eye(1), by=(track, device))
    survey.update()
    return survey, numbers


def test_findings_are_averaged():
    survey, _ = surveyed((1, "ann", 1.0), (2, "bob", 2.0))
    assert survey.offsets_m() == {"roof": pytest.approx(1.5, abs=0.01)}


def test_a_name_is_not_judged_by_what_it_taught_the_survey():
    ann, bob, cho = (1, "ann", 1.0), (2, "bob", 2.0), (3, "cho", 4.0)
    survey, numbers = surveyed(ann, bob, cho)
    means, covariances = survey.without(1, ["ann", "bob"], numbers)
    for row, others in enumerate([(bob, cho), (cho,)]):
        unbent, _ = surveyed(*others)
        assert means[row] == pytest.approx(unbent.mean)
        assert covariances[row] == pytest.approx(unbent.covariance)


def test_overlapping_windows_do_not_count_a_finding_again_and_again():
    survey, numbers = surveyed((1, "ann", 1.0))
    once = survey.covariance.copy()
    for _ in range(8):
        survey.remember(new_s=4)
        survey.start_window()
        survey.observe(numbers, np.eye(1), np.array([1.0]), 100 * np.eye(1))
        survey.update()
    assert survey.covariance > once / 2
