"""The figures of merit, with standard errors from resampling events."""

import awkward as ak
import numpy as np

from garlic_gpu.evaluation.matching import match
from garlic_gpu.evaluation.truth import PHOTON, Truth
from garlic_gpu.io.jagged import Jagged

HARD = 0.5  # GeV: most figures count true photons above this
SOFT = 0.2  # GeV
ISOLATED = 40.0  # mm from the nearest track at the front face
PURITY_SPLIT = 1.0  # GeV
RESAMPLINGS = 50

DEFINITIONS = {
    "efficiency": "%: a photon within 0.01 rad; true photons above 0.5 GeV, over 40 mm from tracks",
    "efficiency_soft": "%: the same, 0.2 to 0.5 GeV",
    "efficiency_near_track": "%: the same, above 0.5 GeV and within 40 mm of a track",
    "resolved": "%: leads a cluster that holds over half of its deposit; all true photons above 0.5 GeV",
    "fragments": "extra clusters per 100 true photons above 0.5 GeV",
    "purity": "%: clusters above 1 GeV that a photon leads",
    "purity_soft": "%: the same, below 1 GeV",
    "missed_energy": "%: true photons' deposit that is in no cluster",
    "charged_energy": "%: selected energy that charged hadrons deposited",
    "confusion_gev": "GeV: spread per event of charged or tracked energy taken, minus photon energy lost",
    "response": "%: median of measured over true energy; resolved photons above 0.5 GeV",
    "resolution": "%: RMS90 of their relative error times the root of the energy in GeV",
    "event_mean_gev": "GeV: reconstructed minus generated photon energy per event, mean",
    "event_std_gev": "GeV: its spread",
}


def rms90(values: np.ndarray) -> float:
    """The RMS of the narrowest interval that holds 90% of the values."""
    ordered, kept = np.sort(values), max(int(0.9 * len(values)), 1)
    start = np.argmin(ordered[kept - 1 :] - ordered[: len(ordered) - kept + 1])
    return float(ordered[start : start + kept].std())


def _percent(part: float, whole: float) -> float | None:
    return float(100 * part / whole) if whole else None


def _share(values: np.ndarray) -> float | None:
    return _percent(values.sum(), len(values))


def summarise(matches: ak.Array) -> dict[str, float | None]:
    """The figures of `DEFINITIONS`. One that has nothing to count is None."""
    true, found = Jagged.from_awkward(matches["true_photons"]), Jagged.from_awkward(matches["clusters"])
    hard, isolated = true["energy"] > HARD, true["track_distance"] > ISOLATED
    soft, good = (true["energy"] > SOFT) & ~hard, true.select(hard & true["resolved"])
    is_photon, energetic = found["kind"] == PHOTON, found["energy"] > PURITY_SPLIT
    confusion = ak.to_numpy(matches["confusion"])
    residual = ak.to_numpy(matches["reconstructed"]) - ak.to_numpy(matches["generated"])
    return {
        "efficiency": _share(true["matched"][hard & isolated]),
        "efficiency_soft": _share(true["matched"][soft & isolated]),
        "efficiency_near_track": _share(true["matched"][hard & ~isolated]),
        "resolved": _share(true["resolved"][hard]),
        "fragments": _share(np.maximum(true["n_clusters"][hard] - 1, 0)),
        "purity": _share(is_photon[energetic]),
        "purity_soft": _share(is_photon[~energetic]),
        "missed_energy": _percent(np.sum(true["deposited"] - true["captured"]), true["deposited"].sum()),
        "charged_energy": _percent(found["held_charged"].sum(), found["held"].sum()),
        "confusion_gev": float(confusion.std()) if len(matches) else None,
        "response": 100 * float(np.median(good["response"])) if good.n_rows else None,
        "resolution": 100 * rms90((good["response"] - 1) * np.sqrt(good["energy"])) if good.n_rows else None,
        "event_mean_gev": float(residual.mean()) if len(matches) else None,
        "event_std_gev": float(residual.std()) if len(matches) else None,
    }


def standard_errors(matches: ak.Array) -> dict[str, float | None]:
    """The spread of each figure over resampled events; None where some resampling leaves nothing to count."""
    if len(matches) < 2:
        return dict.fromkeys(DEFINITIONS)
    random = np.random.default_rng(0)
    trials = [summarise(matches[random.integers(len(matches), size=len(matches))]) for _ in range(RESAMPLINGS)]
    spread = np.array([list(trial.values()) for trial in trials], float).std(axis=0)
    return {name: None if np.isnan(value) else float(value) for name, value in zip(trials[0], spread, strict=True)}


def counts(matches: ak.Array) -> dict[str, int]:
    return {"events": len(matches), "true_photons": int(ak.sum(matches["true_photons"]["energy"] > HARD))}


def score(truth: Truth, result: ak.Array) -> dict[str, float | None]:
    """The figures of merit of a photon table that was made with `hits=True`."""
    matches = match(truth, result)
    return {**counts(matches), **summarise(matches)}
