import numpy as np
import pytest

from ernie_vil.metrics.calibration import Calibration, calibration_report


def test_fitting_recovers_the_true_curve():
    random = np.random.default_rng(0)
    scores, texts = random.normal(5, 4, 20_000), random.normal(size=(20_000, 2))
    truth = Calibration(slope=0.7, offset=-3, direction=(-1.0, 0.5))
    labels = random.random(len(scores)) < truth.probability(scores, texts)
    found = Calibration.fit(scores, labels, texts, np.array([[2.0, -1.0]]))
    assert (found.slope, found.offset, *found.direction) == pytest.approx(
        (0.7, -3, -1, 0.5), abs=0.1
    )
    assert calibration_report(found.probability(scores, texts), labels)["calibration_error"] < 0.02


def test_classes_that_part_give_finite_probabilities():
    found = Calibration.fit(np.array([-9.0, -8, 8, 9]), np.array([0, 0, 1, 1]))
    low, high = found.probability(np.array([-1e4, 9]))
    assert low < 1e-9 and 0.8 < high < 1


def test_the_report_by_hand():
    report = calibration_report(np.array([0.9, 0.9, 0.2, 1.0]), np.array([1, 0, 0, 1]))
    assert report == {"calibration_error": 0.25, "brier_score": 0.215}
