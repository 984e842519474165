"""Multi-layer perceptrons, and inference whose result does not depend on the batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import nn

GPU_BLOCK = 65_536


def mlp(sizes: Sequence[int]) -> nn.Sequential:
    """Fully connected layers of these widths, inputs first, with ReLU between them."""
    layers = [layer for n_in, n_out in pairwise(sizes) for layer in (nn.Linear(n_in, n_out), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


@contextmanager
def repeatable() -> Iterator[None]:
    """Full float32 on one thread, whatever the user's own PyTorch code has asked for."""
    threads, precision = torch.get_num_threads(), torch.get_float32_matmul_precision()
    if threads != 1:
        torch.set_num_threads(1)
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(precision)
        if threads != 1:
            torch.set_num_threads(threads)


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
