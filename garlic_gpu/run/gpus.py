"""Giving each worker process its own card."""

import multiprocessing
import os
from functools import cache

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_cards() -> list[str]:
    """The values of CUDA_VISIBLE_DEVICES that select each usable card alone. This does not start CUDA."""
    import torch

    n_cards = torch.cuda.device_count()
    if VISIBLE in os.environ:
        return os.environ[VISIBLE].split(",")[:n_cards]
    return [str(index) for index in range(n_cards)]


@cache
def claim_card() -> None:
    """Spread a pool's processes over the cards, unless dask-cuda or the batch system has chosen for them."""
    number = multiprocessing.current_process()._identity  # counts the children of one parent, from 1
    if number and VISIBLE not in os.environ and len(cards := visible_cards()) > 1:
        os.environ[VISIBLE] = cards[(number[-1] - 1) % len(cards)]
