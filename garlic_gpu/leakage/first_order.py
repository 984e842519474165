"""The paper's first-order corrections, and its weighting over training energies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import torch

from garlic_gpu.errors import ConfigError
from garlic_gpu.leakage.profile import last_layers_share, shower_maximum

Indicator = Literal["shower maximum", "EL6"]
BIN_WIDTHS: dict[Indicator, float] = {"shower maximum": 1.0, "EL6": 0.02}
FIRST_ORDER_POWER, ENSEMBLE_POWER = 2, 10  # the paper's equations 2 and 3


def indicator(kind: Indicator, filled: np.ndarray) -> np.ndarray:
    """From a design's view of the showers. Layers are counted from 1, as in the paper."""
    if kind not in BIN_WIDTHS:
        raise ConfigError(f"no first-order correction '{kind}': give {' or '.join(BIN_WIDTHS)}")
    profiles = torch.as_tensor(filled)
    return (shower_maximum(profiles) + 1 if kind == "shower maximum" else last_layers_share(profiles)).numpy()


@dataclass(frozen=True)
class LossCurve:
    """The mean share of the deposit that is lost, in bins of an indicator, at one training energy."""

    kind: Indicator
    centres: np.ndarray
    lost_share: np.ndarray
    mean_deposit: float

    @classmethod
    def fit(cls, kind: Indicator, filled: np.ndarray, ideal: np.ndarray) -> Self:
        """`ideal` is each shower's deposit in all 60 layers."""
        values, seen = indicator(kind, filled), filled.sum(1)
        _, bins, counts = np.unique(values // BIN_WIDTHS[kind], return_inverse=True, return_counts=True)
        lost = 1 - np.divide(seen, ideal, out=np.ones_like(seen), where=ideal > 0)
        return cls(kind, np.bincount(bins, values) / counts, np.bincount(bins, lost) / counts, float(seen.mean()))

    def lost(self, filled: np.ndarray) -> np.ndarray:
        share = np.interp(indicator(self.kind, filled), self.centres, self.lost_share)
        return filled.sum(1) * share / (1 - np.minimum(share, 0.99))


def weigh_energies(lost: np.ndarray, mean_deposits: Sequence[float], seen: np.ndarray, power: int) -> np.ndarray:
    """The mean of `lost` [training energies, n] with weights 1 / (mean deposit - shower's deposit) ** power."""
    distance = np.abs(np.array(mean_deposits, float)[:, None] - seen).clip(1e-30)
    weights = (distance.min(0) / distance) ** power  # relative to the nearest, so that nothing overflows
    return (weights * lost).sum(0) / weights.sum(0)


def correct_first_order(curves: Sequence[LossCurve], filled: np.ndarray) -> np.ndarray:
    """The corrected deposits. To test at an energy, leave its own curve out."""
    seen, lost = filled.sum(1), np.array([curve.lost(filled) for curve in curves])
    return seen + weigh_energies(lost, [curve.mean_deposit for curve in curves], seen, FIRST_ORDER_POWER)
