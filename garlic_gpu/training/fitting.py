"""Gradient descent for one perceptron, which keeps the weights that do best on validation rows."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from garlic_gpu.models.network import mlp

Rows = dict[str, np.ndarray]
"""Columns of equal length. `inputs` is required. Rows with the same `group` are consecutive and stay together."""
Loss = Callable[[Tensor, dict[str, Tensor]], Tensor]
"""The sum over a minibatch, from the network's outputs."""
Weights = dict[str, np.ndarray]
LOG = logging.getLogger(__name__)
MIN_STEPS = 300
CHECKS = 12


@dataclass(frozen=True)
class Plan:
    hidden: Sequence[int]
    outputs: int
    epochs: float
    batch: int = 512
    rate: float = 3e-3
    decay: float = 0.03
    dropout: float = 0.0


def joined(parts: Sequence[Rows]) -> Rows:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _minibatches(rows: Rows, size: int, random: np.random.Generator) -> list[dict[str, Tensor]]:
    n = len(rows["inputs"])
    group = np.cumsum(np.diff(rows["group"], prepend=-1) != 0) - 1 if "group" in rows else np.arange(n)
    group = random.permutation(n)[group]
    order = np.argsort(group, kind="stable")
    group = np.cumsum(np.diff(group[order], prepend=-1) != 0) - 1
    tensors = {name: torch.from_numpy(column[order]) for name, column in rows.items()}
    edges = [*np.unique(np.searchsorted(group, group[::size])), n]
    return [
        {name: column[start:stop] for name, column in tensors.items()}
        | {"group": torch.from_numpy(group[start:stop] - group[start])}
        for start, stop in pairwise(edges)
    ]


def _rescale_inputs(network: nn.Sequential, offset: Tensor, scale: Tensor) -> None:
    """Afterwards the network gives for x what it gave for offset + scale * x."""
    layer = network[0]
    assert isinstance(layer, nn.Linear)
    with torch.no_grad():
        layer.bias.add_(layer.weight @ offset)
        layer.weight.mul_(scale)


def _forward(network: nn.Sequential, rows: Tensor, dropout: float) -> Tensor:
    for depth, layer in enumerate(network):
        rows = layer(nn.functional.dropout(rows, dropout) if dropout and depth == 2 else rows)
    return rows


def weights_of(tensors: Mapping[str, np.ndarray], name: str) -> Weights:
    return {key.removeprefix(f"{name}."): value for key, value in tensors.items() if key.startswith(f"{name}.")}


def fit(plan: Plan, loss: Loss, training: Rows, validation: Rows, start: Weights, seed: int) -> Weights:
    """From `start` if it is not empty. It is returned unchanged unless training improves on it."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    batches, checks = _minibatches(training, plan.batch, random), _minibatches(validation, 8192, random)
    typical = torch.cat([batch["inputs"] for batch in batches[:200]])
    mean, spread = typical.mean(dim=0), typical.std(dim=0, correction=0) + 0.02
    for batch in batches + checks:
        batch["inputs"].sub_(mean).div_(spread)
    hidden = [len(start[f"{2 * k}.bias"]) for k in range(len(start) // 2 - 1)] if start else plan.hidden
    network = mlp([len(mean), *hidden, plan.outputs])
    if start:
        network.load_state_dict({name: torch.tensor(value) for name, value in start.items()})
        _rescale_inputs(network, mean, spread)

    @torch.no_grad()
    def validation_loss() -> float:
        return sum(float(loss(network(batch["inputs"]), batch)) for batch in checks)

    steps = max(int(plan.epochs * len(batches)), MIN_STEPS)
    rate = plan.rate / 5 if start else plan.rate
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=plan.decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    best, least = deepcopy(network), validation_loss() if start else np.inf
    order = np.concatenate([random.permutation(len(batches)) for _ in range(steps // len(batches) + 1)])
    for step in range(steps):
        batch = batches[order[step]]
        optimiser.zero_grad()
        (loss(_forward(network, batch["inputs"], plan.dropout), batch) / plan.batch).backward()
        optimiser.step()
        schedule.step()
        if (steps - 1 - step) % (steps // CHECKS) == 0 and (now := validation_loss()) <= least:
            best, least = deepcopy(network), now
    LOG.info(
        "%d rows, %d steps: validation loss %.5f",
        len(training["inputs"]),
        steps,
        least / max(len(validation["inputs"]), 1),
    )
    _rescale_inputs(best, -mean / spread, 1 / spread)
    return {name: value.numpy() for name, value in best.state_dict().items()}


def binary_loss(outputs: Tensor, batch: dict[str, Tensor]) -> Tensor:
    target, weight = batch["target"].float(), batch.get("weight")
    return nn.functional.binary_cross_entropy_with_logits(outputs[:, 0], target, weight, reduction="sum")
