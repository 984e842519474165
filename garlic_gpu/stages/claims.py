"""How clusters compete for hits, in rounds: the core is round 0, and each iteration of growth is one more.

A claim is a 64-bit word, and the highest wins: the earliest round, then the closest, then the lowest cluster.
So the outcome does not depend on the order in which claims are made.
"""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, Device, kernel
from garlic_gpu.compute.intrinsics import atomic_add, atomic_max, first, i64, stride, u64

MAX_ROUNDS = 32
BARRED = (1 << 63) - 1
_LAST_CLUSTER = (1 << 31) - 1
_CLOSENESS = (1 << 24) - 1


@dataclass(frozen=True)
class Claims:
    words: Array
    """uint64 for each hit: 0 while it is unclaimed."""
    queue: Array
    """The claimed hits, round after round."""
    counts: Array
    """How many hits each round claimed."""


def open_claims(device: Device, allowed: Array) -> Claims:
    xp = device.xp
    words = (~allowed).astype(np.uint64) * np.uint64(BARRED)
    return Claims(words, xp.empty(len(allowed), np.int32), xp.zeros(MAX_ROUNDS, np.int32))


def is_open(words: Array, i: int, turn: int) -> bool:
    return i64(words[i]) >> 56 <= MAX_ROUNDS - turn


def claim(words: Array, queue: Array, counts: Array, queued: int, i: int, turn: int, far: float, cluster: int) -> None:
    """`far` runs from 0 to 1; `queued` is the length of the queue before this round."""
    word = (MAX_ROUNDS - turn) << 56 | i64((1.0 - far) * _CLOSENESS) << 32 | (_LAST_CLUSTER - cluster)
    if i64(atomic_max(words, i, u64(word))) == 0:
        queue[queued + atomic_add(counts, turn, 1)] = i


def claimant(words: Array, i: int) -> int:
    word = i64(words[i])
    return -1 if word == 0 or word == BARRED else _LAST_CLUSTER - (word & _LAST_CLUSTER)


@kernel
def _settle(n: int, words: Array, label: Array) -> None:
    for i in range(first(), n, stride()):
        label[i] = claimant(words, i)


def settle(device: Device, claims: Claims) -> Array:
    """Each hit's cluster, or -1."""
    label = device.xp.empty(len(claims.words), np.int32)
    _settle(device, len(label), claims.words, label)
    return label
