"""The networks of the paper's tables 1 to 6. Each predicts the deposit that a design misses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from garlic_gpu.errors import ConfigError
from garlic_gpu.leakage.committee import Committee, minimise
from garlic_gpu.leakage.design import Design
from garlic_gpu.leakage.layers import BARREL_SIDES
from garlic_gpu.leakage.table import Showers

# The hidden layers behind the first, which is always as wide as the input.
_TAPER = (24, 16, 12, 8, 6, 4, 2)
LATER_LAYERS = {1: (), 2: _TAPER, 3: _TAPER, 4: (), 5: (), 6: ()}
STEPS, BATCH, LEARNING_RATE = 2000, 64, 1e-2
# Trained longer on one energy, a network learns that the total is known, and pulls every shower towards that energy.
ENSEMBLE_STEPS, ENSEMBLE_LEARNING_RATE = 800, 3e-3
HELD_OUT, CHECK_EVERY = 0.15, 50
DEEP_STARTS = 3  # the tapered networks can lose their last two nodes, so the best of several starts is kept


def network_sizes(table: int, n_inputs: int) -> list[int]:
    return [n_inputs, n_inputs, *LATER_LAYERS[table], 1]


def network_inputs(table: int, showers: Showers, design: Design, device: str = "cpu") -> tuple[np.ndarray, np.ndarray]:
    """The table's inputs [n, k], and the uncorrected deposit, which is one of them."""
    if table not in LATER_LAYERS:
        raise ConfigError(f"the paper's networks are in tables 1 to 6, not {table}")
    if table <= 4:
        columns = [design.view(showers["layer_energy"], "fit", device)]
    elif table == 5:
        columns = [design.view(showers["layer_energy"], "neighbours", device), showers["layer_hits"][:, design.read]]
    else:
        energy, hits, radius = (np.hsplit(showers[f"module_{name}"], 2) for name in ("energy", "hits", "radius"))
        columns = [np.hstack([design.view(module, "neighbours", device) for module in energy])]
        columns += [module[:, design.read] for module in (*hits, *radius)]
    seen = columns[0].sum(1)
    columns.append(seen)
    if table >= 3:
        columns.append(showers["theta"])
    if table >= 5:
        columns.append(showers["phi"] % (2 * math.pi / BARREL_SIDES))
    return np.column_stack(columns).astype(np.float32), seen


@dataclass(frozen=True)
class PaperNetworks:
    """One network for each training set."""

    committee: Committee
    chosen: torch.Tensor
    """The best start for each set."""
    input_scale: torch.Tensor
    output_scale: torch.Tensor

    @torch.inference_mode()
    def lost(self, inputs: np.ndarray) -> np.ndarray:
        """[sets, n], GeV in silicon."""
        rows = torch.as_tensor(inputs, device=self.chosen.device) / self.input_scale
        return (self.committee(rows)[..., 0] * self.output_scale)[self.chosen].cpu().numpy()


def fit_networks(
    table: int,
    inputs: np.ndarray,
    lost: np.ndarray,
    sets: Sequence[np.ndarray],
    *,
    seed: int = 1,
    device: str = "cpu",
) -> PaperNetworks:
    """Adam on the mean squared error, for each set of rows. Some of each set is held out, to pick the best step."""
    steps, rate = (ENSEMBLE_STEPS, ENSEMBLE_LEARNING_RATE) if table == 1 else (STEPS, LEARNING_RATE)
    starts = DEEP_STARTS if LATER_LAYERS[table] else 1
    random = np.random.default_rng(seed)
    shuffled = [rows for each in sets for rows in [random.permutation(each)] * starts]
    n_held = [min(max(int(HELD_OUT * len(rows)), 1), 2000) for rows in shuffled]
    held = torch.tensor(np.array([np.resize(rows[:n], max(n_held)) for rows, n in zip(shuffled, n_held, strict=True)]))
    draws = [random.choice(rows[n:], (steps, BATCH)) for rows, n in zip(shuffled, n_held, strict=True)]
    batches = iter(torch.tensor(np.stack(draws, 1), device=device))

    x, y = torch.tensor(inputs, device=device), torch.tensor(lost, dtype=torch.float32, device=device)
    # Scaled but not centred, so that what is learnt at one energy carries over in proportion to the next.
    input_scale = torch.stack([x[rows].square().mean(0, keepdim=True).sqrt() for rows in shuffled]).clamp(min=1e-12)
    output_scale = torch.stack([y[rows].square().mean(0, keepdim=True).sqrt() for rows in shuffled]).clamp(min=1e-12)
    committee = Committee(network_sizes(table, inputs.shape[1]), len(shuffled), seed).to(device)
    with torch.no_grad():
        # Behind the first layer, each starts near an average of the one before: from signed weights, the last
        # two nodes of a tapered network mostly die at once.
        for weight, bias in list(zip(committee.weights, committee.biases, strict=True))[1:] if starts > 1 else ():
            weight += (1 - weight.sum(1, keepdim=True)) / weight.shape[1]
            bias.fill_(0.1)

    def errors(rows: torch.Tensor) -> torch.Tensor:
        return (committee(x[rows] / input_scale)[..., 0] - y[rows] / output_scale).square().mean(1)

    least = torch.full((len(shuffled),), torch.inf, device=device)
    best = [parameter.detach().clone() for parameter in committee.parameters()]

    @torch.no_grad()
    def keep_best(step: int) -> None:
        if (steps - 1 - step) % CHECK_EVERY == 0:
            now = errors(held.to(device))
            better = now < least
            least[better] = now[better]
            for kept, parameter in zip(best, committee.parameters(), strict=True):
                kept[better] = parameter[better]

    minimise(committee, lambda: errors(next(batches)).sum(), steps, rate, after_step=keep_best)
    with torch.no_grad():
        for kept, parameter in zip(best, committee.parameters(), strict=True):
            parameter.copy_(kept)
    chosen = least.view(-1, starts).argmin(1) + starts * torch.arange(len(sets), device=device)
    return PaperNetworks(committee, chosen, input_scale, output_scale)
