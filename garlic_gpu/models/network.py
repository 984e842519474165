"""Multi-layer perceptrons, and inference whose result does not depend on the batch."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import nn

GPU_BLOCK = 65_536


def mlp(sizes: Sequence[int]) -> nn.Sequential:
    """Fully connected layers of these widths, inputs first, with ReLU between them."""
    layers = [layer for n_in, n_out in pairwise(sizes) for layer in (nn.Linear(n_in, n_out), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


@torch.inference_mode()
def infer(
    network: Callable[[torch.Tensor], torch.Tensor], rows: torch.Tensor, block: int = 1024, gpu_block: int = GPU_BLOCK
) -> torch.Tensor:
    """`network(rows)`, in padded blocks of one size, since PyTorch's last bits depend on the number of rows."""
    block = gpu_block if rows.is_cuda else block
    whole = len(rows) - len(rows) % block
    outputs = [network(rows[start : start + block]) for start in range(0, whole, block)]
    if whole < len(rows) or not outputs:
        padded = rows.new_zeros(block, *rows.shape[1:])
        padded[: len(rows) - whole] = rows[whole:]
        outputs.append(network(padded)[: len(rows) - whole])
    return torch.cat(outputs)
