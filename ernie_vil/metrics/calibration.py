"""Turning scores into probabilities (Platt 1999), and measuring how honest those are."""

import numpy as np

from ernie_vil.core.settings import Settings

_BINS = 10
_NEWTON_STEPS = 50


class Calibration(Settings):
    """probability = sigmoid(slope * score + direction . the text's vector + offset)"""

    slope: float = 1.0
    offset: float = 0.0
    direction: tuple[float, ...] = ()
    """Kinds of text score differently: nonsense is near every photo. This evens that out."""

    def probability(self, scores: np.ndarray, text_vectors: np.ndarray | None = None) -> np.ndarray:
        logits = self.slope * np.asarray(scores, np.float64) + self.offset
        if self.direction and text_vectors is not None:
            logits = logits + text_vectors[..., : len(self.direction)] @ np.array(self.direction)
        return np.exp(-np.logaddexp(0, -logits))

    @classmethod
    def fit(
        cls,
        scores: np.ndarray,
        labels: np.ndarray,
        text_vectors: np.ndarray | None = None,
        landmarks: np.ndarray | None = None,
    ) -> "Calibration":
        """`labels` go from 0 to 1. The direction is a mix of the `landmarks` [K, width]."""
        if text_vectors is None or landmarks is None:
            slope, offset = _logistic_regression(scores[:, None], labels)
            return cls(slope=slope, offset=offset)
        features = np.column_stack([scores, text_vectors @ landmarks.T])
        slope, *weights, offset = _logistic_regression(features, labels)
        direction = tuple(float(f"{value:.5g}") for value in np.array(weights) @ landmarks)
        return cls(slope=slope, offset=offset, direction=direction)


def calibration_report(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The expected calibration error over ten equal bins, and the Brier score."""
    bins = np.minimum(probabilities * _BINS, _BINS - 1).astype(int)
    gaps = np.bincount(bins, probabilities - labels)
    return {
        "calibration_error": round(float(np.abs(gaps).sum() / len(labels)), 4),
        "brier_score": round(float(np.mean((probabilities - labels) ** 2)), 4),
    }


def _logistic_regression(features: np.ndarray, labels: np.ndarray) -> list[float]:
    """The weights, then the offset. A slight penalty keeps them finite when the classes part."""
    mean, deviation = features.mean(0), features.std(0) + 1e-9
    x = np.column_stack([(features - mean) / deviation, np.ones(len(features))])
    weights, penalty = np.zeros(x.shape[1]), 0.1
    for _ in range(_NEWTON_STEPS):
        p = np.exp(-np.logaddexp(0, -x @ weights))
        curvature = (x.T * (p * (1 - p))) @ x + penalty * np.eye(len(weights))
        step = np.linalg.solve(curvature, x.T @ (p - labels) + penalty * weights)
        weights -= step / max(1, np.abs(step).max())
    slopes = weights[:-1] / deviation
    return [*slopes.tolist(), float(weights[-1] - slopes @ mean)]
