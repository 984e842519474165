"""Sparse histograms of hits. A bin is known by its leader, the last hit with its key in its event."""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import atomic_add, atomic_cas, atomic_max, first, i32, i64, stride, u64
from garlic_gpu.stages.grid import FIRST_HIT, N_HITS, TILE
from garlic_gpu.stages.index import EVENT, UX, Index

NO_BIN = -1
FIXED_POINT = float(1 << 36)  # sums of integers do not depend on their order
SUM_UX, SUM_UY, SUM_UZ, WEIGHT, COUNT = range(5)


@dataclass(frozen=True)
class Bins:
    keys: Array
    """int64 for each hit; NO_BIN leaves it out."""
    table: Array
    """A hash table of leaders, with two slots for each hit of each event."""
    leader: Array
    """For each hit, its bin's leader, or -1."""


def scramble(key: int, size: int) -> int:
    """A slot below `size`, by Fibonacci hashing."""
    return (i64((u64(key) * u64(0x61C8864680B583EB)) >> u64(32)) * size) >> 32


def _slots(grid: Array, event: int, key: int) -> tuple[int, int, int]:
    """The key's first slot, and the event's first and last."""
    begin = 2 * grid[TILE * event + FIRST_HIT]
    size = 2 * grid[TILE * event + N_HITS]
    return begin + scramble(key, size), begin, begin + size - 1


def find_bin(grid: Array, table: Array, keys: Array, event: int, key: int) -> int:
    """The leader of the bin with this key, or -1."""
    slot, begin, last = _slots(grid, event, key)
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = begin if slot == last else slot + 1
    return i64(table[slot])


@kernel
def _insert(n: int, tags: Array, grid: Array, keys: Array, table: Array, slots: Array) -> None:
    for i in range(first(), n, stride()):
        slots[i] = -1
        if keys[i] == NO_BIN:
            continue
        slot, begin, last = _slots(grid, i64(tags[i, EVENT]), keys[i])
        holder = atomic_cas(table, slot, i32(-1), i32(i))
        while holder >= 0 and keys[holder] != keys[i]:
            slot = begin if slot == last else slot + 1
            holder = atomic_cas(table, slot, i32(-1), i32(i))
        atomic_max(table, slot, i32(i))
        slots[i] = slot


@kernel
def _slots_to_leaders(n: int, table: Array, leader: Array) -> None:
    for i in range(first(), n, stride()):
        if leader[i] >= 0:
            leader[i] = table[leader[i]]


@kernel
def _sum(n: int, hits: Array, leader: Array, weights: Array, sums: Array) -> None:
    for i in range(first(), n, stride()):
        if leader[i] >= 0:
            weight = weights[i] * FIXED_POINT
            for axis in range(3):
                atomic_add(sums, (leader[i], SUM_UX + axis), u64(i64(weight * hits[i, UX + axis])))
            atomic_add(sums, (leader[i], WEIGHT), u64(i64(weight)))
            atomic_add(sums, (leader[i], COUNT), u64(1))


def bin_hits(index: Index, keys: Array) -> Bins:
    device, n = index.device, len(index)
    bins = Bins(keys, device.xp.full(2 * n, -1, np.int32), device.xp.empty(n, np.int32))
    _insert(device, n, index.tags, index.grid, keys, bins.table, bins.leader)
    _slots_to_leaders(device, n, bins.table, bins.leader)
    return bins


def sum_bins(index: Index, bins: Bins, weights: Array) -> Array:
    """int64, in each leader's row: the weighted direction and the weight in fixed point, and the count."""
    sums = index.device.xp.zeros((len(index), COUNT + 1), np.int64)
    _sum(index.device, len(index), index.hits, bins.leader, weights, sums.view(np.uint64))
    return sums


def leaders(index: Index, bins: Bins) -> Array:
    return index.device.select(bins.leader == index.device.xp.arange(len(index), dtype=np.int32))
