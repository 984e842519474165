"""Our regressor on showers that it has not seen: for the design under study, and for a scan of designs."""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.errors import InputError
from garlic_gpu.leakage.design import Design
from garlic_gpu.leakage.fitting import STEPS, fit_regressor
from garlic_gpu.leakage.layers import PAPER_STACK
from garlic_gpu.leakage.regressor import LeakageModel, shipped_model, shipped_path
from garlic_gpu.leakage.table import Showers
from garlic_gpu.study.samples import Samples
from garlic_gpu.study.trial import Trial

OURS, FLOOR, PLAIN_SUM, WITHIN_ERROR = "our regressor", "floor", "plain sum", "within its error"
SCAN = ("8+8", "12+6", "10+10", "16+6", "12+10", "16+8", "20+6", "14+12", "20+8", "20+10", "28+6", "24+12")
SCAN_STEPS = STEPS // 3


@dataclass(frozen=True)
class DesignResult:
    design: Design
    model: LeakageModel | None
    """None if there were no spectra to train on."""
    fixed: dict[tuple[float, float], Trial]
    """By energy and angle."""
    angles: dict[float, Trial]


def try_design(samples: Samples, design: Design, seed: int, device: str, steps: int) -> DesignResult:
    model = _model(samples, design, seed, device, steps)
    fixed, angles = samples.fixed.items(), samples.angles.items()
    return DesignResult(
        design,
        model,
        {key: _trial(showers, design, model, device) for key, showers in fixed},
        {key: _trial(showers, design, model, device) for key, showers in angles},
    )


def _model(samples: Samples, design: Design, seed: int, device: str, steps: int) -> LeakageModel | None:
    if samples.stack and samples.stack.layers == PAPER_STACK and shipped_path(design).exists():
        return shipped_model(design)
    try:
        return (
            fit_regressor(samples.training, design, seed=seed, steps=steps, device=device) if samples.training else None
        )
    except InputError:  # too few showers, or too narrow a spectrum: the report says that it has no regressor
        return None


def _trial(showers: Showers, design: Design, model: LeakageModel | None, device: str) -> Trial:
    energy, true = showers["layer_energy"], showers["true_energy"].astype(float)
    response = {
        name: energy[:, each.read] @ each.weights / true for name, each in ((PLAIN_SUM, design), (FLOOR, design.floor))
    }
    if model:
        estimate = model.estimate(energy[:, design.read], showers["theta"], device)
        response[OURS] = estimate["energy"] / true
        response[WITHIN_ERROR] = np.abs(estimate["energy"] - true) <= estimate["energy_error"]
    return Trial(showers, response)
