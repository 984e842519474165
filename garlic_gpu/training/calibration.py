"""Keeps the energy regressor from learning the spectrum of its training sample."""

import numpy as np

from garlic_gpu.networks import CALIBRATION_GEV

PRIOR_ERROR = 0.02
"""Of the regressor's scale before calibration: an energy with few photons is corrected less."""


def flat_weights(true_energy: np.ndarray) -> np.ndarray:
    """Weights that make the spectrum flat in log E, as far as the sample allows."""
    centres = np.log(np.geomspace(0.1, 500, 22))
    counts, _ = np.histogram(np.log(true_energy), np.append(centres - 0.2, centres[-1] + 0.2))
    weights = 1 / np.interp(np.log(true_energy), centres, np.maximum(counts, 0.15 * counts.max() + 1))
    return (weights * len(weights) / max(weights.sum(), 1e-30)).astype(np.float32)


def calibrate(estimate: np.ndarray, error: np.ndarray, true_energy: np.ndarray) -> dict[str, np.ndarray]:
    """Factors that bring the median response to 1 at each of CALIBRATION_GEV, and the errors' coverage to 68%."""
    knots, log_true, log_estimate = np.log(CALIBRATION_GEV), np.log(true_energy), np.log(estimate)
    nearest = np.abs(log_true[:, None] - knots).argmin(axis=1)
    correction = np.zeros(len(knots))
    for _ in range(8):
        residual = log_estimate + np.interp(log_estimate, knots, correction) - log_true
        # The softest photons are found only when they fluctuate up, which is no fault of the scale.
        for k in range(1, len(knots)):
            if len(here := residual[nearest == k]) >= 10:
                trust = PRIOR_ERROR**2 / (PRIOR_ERROR**2 + 10 * here.var() / len(here))
                correction[k] = trust * (correction[k] - 0.7 * np.median(here)) + (1 - trust) * 0.3 * correction[k]
        correction[0] = correction[1]
    pull = (estimate - true_energy / np.exp(np.interp(log_estimate, knots, correction))) / error
    factors = {"calibration": np.exp(correction), "error_scale": np.quantile(np.abs(pull), [0.6827])}
    return {name: values.astype(np.float32) for name, values in factors.items()}
