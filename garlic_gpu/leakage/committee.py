"""Networks of one shape, trained side by side: they are so small that a dozen cost little more than one."""

from collections.abc import Callable, Sequence

import torch
from torch import nn

from garlic_gpu.models.network import mlp


class Committee(nn.Module):
    """`members` independent copies of `mlp(sizes)`."""

    def __init__(self, sizes: Sequence[int], members: int, seed: int = 0) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            layers = list(zip(*(mlp(sizes)[::2] for _ in range(members)), strict=True))
        self.weights = nn.ParameterList(torch.stack([each.weight.T for each in layer]) for layer in layers)
        self.biases = nn.ParameterList(torch.stack([each.bias[None] for each in layer]) for layer in layers)

    @property
    def parameters_per_member(self) -> int:
        return sum(parameter[0].numel() for parameter in self.parameters())

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        """[members, n, outputs], from [members, n, inputs] or from [n, inputs] that all share."""
        rows = rows.expand(len(self.weights[0]), *rows.shape[-2:])
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            rows = torch.baddbmm(bias, rows.relu_() if depth else rows, weight)
        return rows


def minimise(
    network: nn.Module,
    loss: Callable[[], torch.Tensor],
    steps: int,
    learning_rate: float,
    weight_decay: float = 0.0,
    after_step: Callable[[int], None] = lambda step: None,
) -> None:
    """Adam, with a rate that rises briefly and then falls to zero."""
    optimiser = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=weight_decay, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = learning_rate * min(20 * (step + 1) / steps, 1 - step / steps)
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        after_step(step)
