"""Test showers with each method's response, and the figures of merit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from garlic_gpu.leakage.table import Showers

BIN_SHOWERS, MAX_BINS = 50, 6
RESAMPLES = 200


class Measured(NamedTuple):
    value: float
    error: float

    def text(self, digits: int, scale: float = 1.0, sign: str = "") -> str:
        return f"{scale * self.value:{sign}.{digits}f} ± {scale * self.error:.{digits}f}"


@dataclass(frozen=True)
class Trial:
    showers: Showers
    response: dict[str, np.ndarray]
    """By method: its estimate over the ideal one, which is the true energy times the sampling fraction."""

    def __len__(self) -> int:
        return len(self.showers)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.showers.take(rows), {method: values[rows] for method, values in self.response.items()})

    def degrees(self, column: str) -> np.ndarray:
        """Azimuths are folded into one module's 30 degrees."""
        degrees = np.degrees(self.showers[column])
        return degrees % 30 if column == "phi" else degrees

    def between(self, column: str, low: float, high: float) -> Self:
        """In degrees."""
        return self.take((self.degrees(column) >= low) & (self.degrees(column) <= high))

    def binned(self, column: str = "true_energy") -> list[Self]:
        """Bins of equal population, by rising value; none if there are too few showers for a resolution."""
        order = np.argsort(self.showers[column], kind="stable")
        n_bins = min(max(len(self) // BIN_SHOWERS, 1), MAX_BINS)
        return [self.take(rows) for rows in np.array_split(order, n_bins) if len(rows) >= 10]

    def mean(self, column: str) -> float:
        return float(self.showers[column].mean())

    def resolution(self, method: str) -> Measured:
        """Standard deviation over mean, with the error of the paper's equation 1."""
        values = self.response[method]
        resolution = float(values.std(ddof=1) / values.mean())
        return Measured(resolution, resolution / math.sqrt(2 * len(values)))

    def bias(self, method: str) -> Measured:
        values = self.response[method]
        return Measured(float(values.mean()) - 1, float(values.std(ddof=1)) / math.sqrt(len(values)))


def resolution_ratio(trials: Sequence[Trial], method: str, reference: str) -> Measured:
    """The geometric mean over the trials, weighted by their sizes.

    Both methods see the same showers, and responses have tails, so the error comes from resampling, not equation 1.
    """
    random, logs = np.random.default_rng(0), np.zeros(1 + RESAMPLES)
    for trial in trials:
        pair = np.stack([trial.response[method], trial.response[reference]])
        for draw in range(1 + RESAMPLES):
            drawn = pair[:, random.integers(len(trial), size=len(trial))] if draw else pair
            resolutions = drawn.std(1) / drawn.mean(1)
            logs[draw] += len(trial) * np.log(resolutions[0] / resolutions[1])
    ratios = np.exp(logs / sum(map(len, trials)))
    return Measured(float(ratios[0]), float(ratios[1:].std()))
