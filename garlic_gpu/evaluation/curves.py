"""Figures of merit in bins of energy, angle and distance. Values and errors are in percent."""

from collections.abc import Callable
from dataclasses import dataclass

import awkward as ak
import numpy as np

from garlic_gpu.evaluation.metrics import HARD, ISOLATED, PURITY_SPLIT, RESAMPLINGS, rms90
from garlic_gpu.evaluation.pairs import MAX_DISTANCE, PI0_MASS
from garlic_gpu.evaluation.truth import PHOTON
from garlic_gpu.io.jagged import Jagged

ENERGY_EDGES = np.array([0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 20, 50, 100, 200, 500])
WIDE_ENERGY_EDGES = np.array([0.2, 0.5, 1, 3, 10, 30, 100, 500])
COS_THETA_EDGES = np.array([0, 0.2, 0.4, 0.6, 0.75, 0.82, 0.9, 0.95, 1])
DISTANCE_EDGES = np.array([0, 10, 20, 30, 40, 60, 80, 110, 150, MAX_DISTANCE])
LEAST_SAMPLE = 10  # a median or an RMS90 of fewer values says nothing

Estimate = tuple[float, float]
UNKNOWN = np.nan, np.nan


@dataclass(frozen=True)
class Curve:
    edges: np.ndarray
    count: np.ndarray
    value: np.ndarray
    error: np.ndarray


def share(passed: np.ndarray) -> Estimate:
    """The error is half the width of Wilson's 68% interval, which stays above zero at 0 and 100%."""
    if not len(passed):
        return UNKNOWN
    fraction = passed.mean()
    return 100 * fraction, 100 * np.sqrt(len(passed) * fraction * (1 - fraction) + 0.25) / (len(passed) + 1)


def _resampled(statistic: Callable[[np.ndarray], float], values: np.ndarray) -> Estimate:
    if len(values) < LEAST_SAMPLE:
        return UNKNOWN
    random = np.random.default_rng(0)
    trials = [statistic(random.choice(values, len(values))) for _ in range(RESAMPLINGS)]
    return 100 * statistic(values), 100 * float(np.std(trials))


def median(values: np.ndarray) -> Estimate:
    return _resampled(np.median, values)


def spread(values: np.ndarray) -> Estimate:
    return _resampled(rms90, values)


def binned(
    estimate: Callable[[np.ndarray], Estimate], values: np.ndarray, x: np.ndarray, edges: np.ndarray, kept: np.ndarray
) -> Curve:
    values, place = values[kept], np.digitize(x[kept], edges, right=True) - 1 + (x[kept] == edges[0])
    samples = [values[place == index] for index in range(len(edges) - 1)]
    value, error = np.array([estimate(sample) for sample in samples]).T
    return Curve(edges, np.array([len(sample) for sample in samples]), value, error)


def photon_curves(matches: ak.Array) -> dict[str, Curve]:
    true, found, pairs = (Jagged.from_awkward(matches[name]) for name in ("true_photons", "clusters", "close_pairs"))
    energy, angle, matched, response = true["energy"], np.abs(true["cos_theta"]), true["matched"], true["response"]
    hard, isolated, resolved = energy > HARD, true["track_distance"] > ISOLATED, true["resolved"]
    pull = (response - 1) * np.sqrt(energy)
    is_photon, energetic = found["kind"] == PHOTON, found["energy"] > PURITY_SPLIT
    return {
        "efficiency_by_energy": binned(share, matched, energy, ENERGY_EDGES, isolated),
        "efficiency_by_cos_theta": binned(share, matched, angle, COS_THETA_EDGES, hard & isolated),
        "efficiency_by_track_distance": binned(share, matched, true["track_distance"], DISTANCE_EDGES, hard),
        "efficiency_by_photon_distance": binned(
            share, matched, true["photon_distance"], DISTANCE_EDGES, hard & isolated
        ),
        "purity_by_energy": binned(share, is_photon, found["energy"], ENERGY_EDGES, found["energy"] > 0),
        "purity_by_cos_theta": binned(share, is_photon, np.abs(found["cos_theta"]), COS_THETA_EDGES, energetic),
        "response_by_energy": binned(median, response, energy, WIDE_ENERGY_EDGES, resolved),
        "response_by_cos_theta": binned(median, response, angle, COS_THETA_EDGES, resolved & hard),
        "resolution_by_energy": binned(spread, pull, energy, WIDE_ENERGY_EDGES, resolved),
        "resolution_by_cos_theta": binned(spread, pull, angle, COS_THETA_EDGES, resolved & hard),
        "resolved_by_energy": binned(share, resolved, energy, ENERGY_EDGES, energy > 0),
        "separation_by_distance": binned(
            share, pairs["resolved"], pairs["distance"], DISTANCE_EDGES, pairs["distance"] >= 0
        ),
    }


def _named(**estimates: Estimate) -> dict[str, float]:
    return {
        name + suffix: number
        for name, estimate in estimates.items()
        for suffix, number in zip(("", "_error"), estimate, strict=True)
    }


def pi0_peak(matches: ak.Array) -> dict[str, float]:
    """The median mass and its RMS90, in MeV, of the pairs of clusters that resolve the two photons of one pi0."""
    pairs = Jagged.from_awkward(matches["diphotons"])
    mass = 10 * pairs["mass"][pairs["is_pi0"]]  # estimates come times 100, which makes MeV
    peak = _named(peak_mev=median(mass), width_mev=spread(mass))
    return {"pairs": len(mass), **peak, "peak_shift": 100 * (peak["peak_mev"] / (1000 * PI0_MASS) - 1)}


def pi0_fit(matches: ak.Array) -> dict[str, float]:
    """How pure and how complete the pi0 candidates are, and the RMS90 of the true ones' relative energy error."""
    pi0s = Jagged.from_awkward(matches["pi0s"])
    is_true = ~np.isnan(pi0s["true"])
    summed, fitted = ((pi0s[name] / pi0s["true"] - 1)[is_true] for name in ("summed", "fitted"))
    is_found = np.arange(ak.sum(matches["diphotons"]["is_pi0"])) < is_true.sum()
    return {
        "candidates": pi0s.n_rows,
        **_named(efficiency=share(is_found)),
        **_named(purity=share(is_true), resolution_summed=spread(summed), resolution_fitted=spread(fitted)),
    }
