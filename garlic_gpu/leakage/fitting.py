"""Training our regressor."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from garlic_gpu import __version__
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.leakage.committee import minimise
from garlic_gpu.leakage.design import Design
from garlic_gpu.leakage.layers import PAPER_STACK
from garlic_gpu.leakage.regressor import CORRECTION_UNIT, STOCHASTIC_TERM, LeakageCard, LeakageModel, Regressor
from garlic_gpu.leakage.table import Showers
from garlic_gpu.models.isolation import isolated

HIDDEN, MEMBERS = (24, 24), 4
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 2000, 256, 4e-3, 0.5
DELAYS = (0, 0, 1, 1, 2, 3, 5, 7)
"""Layers by which each copy of a shower is moved back. Late showers are rare, and they are the ones that leak.
An odd delay also puts other layers into the silicon, which is fresh sampling noise."""
ENERGY_BLUR = 0.25
"""Of the input that is the energy's logarithm. It hides the training spectrum's edges, which attract estimates."""
RANGE_MARGIN = 1.15  # the valid range ends this factor inside the training showers'
CAPPED_PULL, MEAN_CAPPED_PULL = 2.5, 0.794  # of a normal distribution; the error describes the core, not the tails
OUTLIER_PULL = 4.0  # beyond it, a residual counts linearly: a photonuclear reaction can hide much of a shower
LEAST_SHOWERS = 200
MAX_SHOWERS = 500_000  # more are never drawn in the steps that are taken


@isolated()
def fit_regressor(
    showers: Showers,
    design: Design,
    energy_range: tuple[float, float] | None = None,
    theta_range: tuple[float, float] | None = None,
    *,
    seed: int = 1,
    steps: int = STEPS,
    device: str = "cpu",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> LeakageModel:
    card = _card(showers, design, energy_range, theta_range, seed)
    network = Regressor(card).to(device)
    random = torch.Generator(device).manual_seed(seed)
    chosen = showers.take(np.random.default_rng(seed).permutation(len(showers))[:MAX_SHOWERS])
    energy, theta, true = (
        torch.tensor(chosen[name], device=device) for name in ("layer_energy", "theta", "true_energy")
    )

    read = torch.as_tensor(design.read, device=device)
    described = [network.describe(functional.pad(energy, (delay, 0))[:, read], theta) for delay in DELAYS]
    raw, inputs = (torch.cat(columns) for columns in zip(*described, strict=True))
    true = true.repeat(len(DELAYS))
    response, expected_error = raw / true, STOCHASTIC_TERM / true.sqrt()
    network.centre[:], network.scale[:] = inputs.mean(0), inputs.std(0) + 1e-3
    with torch.no_grad():
        network.committee.weights[-1] *= 0.1
        network.committee.biases[-1][..., 0] = -response.median().clamp(min=1e-3).log() / CORRECTION_UNIT

    chances = true.double().sqrt().cumsum(0)  # energetic showers are the fewest, being dear, and leak most
    chances, member = (chances / chances[-1]).float(), torch.arange(card.members, device=device)[:, None]

    def loss() -> torch.Tensor:
        """Only its gradient matters."""
        rows = torch.searchsorted(chances, torch.rand(card.members, BATCH, generator=random, device=device))
        held_out = rows % len(chosen) % card.members == member
        batch = inputs[rows]
        batch[..., -1] += ENERGY_BLUR * torch.randn(rows.shape, generator=random, device=device)
        correction, spread = network.outputs(batch).unbind(2)
        log_scale, error = CORRECTION_UNIT * correction, spread.exp()
        with torch.no_grad():
            residual = response[rows] * log_scale.exp() - 1
            width = expected_error[rows] * error.clamp(min=0.3)
            # Zero on average where the estimate is unbiased. A squared residual would shrink it by its variance.
            slope = (residual / width).clamp(-OUTLIER_PULL, OUTLIER_PULL) / width
            # Zero on average where the error is the residuals' width.
            surplus = MEAN_CAPPED_PULL - (residual.abs() / (expected_error[rows] * error)).clamp(max=CAPPED_PULL)
        # Each member learns its error from showers that it does not fit, whose residuals are honest.
        return torch.where(held_out, card.members * surplus * spread, slope * log_scale).mean()

    minimise(network, loss, steps, LEARNING_RATE, WEIGHT_DECAY, lambda step: progress(step + 1, steps))
    return LeakageModel(card, network.cpu())


def _card(
    showers: Showers,
    design: Design,
    energy_range: tuple[float, float] | None,
    theta_range: tuple[float, float] | None,
    seed: int,
) -> LeakageCard:
    if len(showers) < LEAST_SHOWERS:
        raise InputError(
            f"{showers.name}: {len(showers)} showers are too few to train on; give {LEAST_SHOWERS} or more"
        )
    true, theta = showers["true_energy"], showers["theta"]
    # A few stray showers must not widen the range.
    low, high = np.quantile(true, [0.005, 0.995]).tolist()
    widest = float(f"{low * RANGE_MARGIN:.3g}"), float(f"{high / RANGE_MARGIN:.3g}")
    if widest[0] >= widest[1]:
        raise InputError(f"{showers.name}: true_energy spans {low:.4g} to {high:.4g} GeV; train on a wider spectrum")
    angles = float(theta.min()), float(theta.max())
    for name, asked, possible, slack in (("energy", energy_range, widest, 0), ("theta", theta_range, angles, 0.02)):
        if asked and not possible[0] - slack <= asked[0] <= asked[1] <= possible[1] + slack:
            raise ConfigError(
                f"{name} from {asked[0]:.3g} to {asked[1]:.3g} is not within the {possible[0]:.3g} to "
                f"{possible[1]:.3g} that these showers support; narrow it, or simulate past both its ends"
            )
    fraction = float(showers["layer_energy"].sum(dtype=float) / true.sum(dtype=float))
    if not 1e-4 < fraction <= 1.5:
        raise InputError(f"{showers.name}: layer_energy sums to {fraction:.3g} of true_energy; both must be in GeV")
    return LeakageCard(
        package_version=__version__,
        design=str(design),
        layers=showers.layers or PAPER_STACK,
        energy_range=energy_range or widest,
        theta_range=theta_range or (0.0 if angles[0] < 0.02 else angles[0], angles[1]),
        sampling_fraction=fraction,
        hidden=HIDDEN,
        members=MEMBERS,
        n_showers=min(len(showers), MAX_SHOWERS),
        seed=seed,
    )
