"""Cluster merging (section 5.5, step 4): clusters that touch in most of their common layers become one."""

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import atomic_cas, atomic_or, first, i64, stride, u64
from garlic_gpu.config import Merging
from garlic_gpu.stages.bins import scramble
from garlic_gpu.stages.clusters import Clusters, places_in, renumber, sum_clusters
from garlic_gpu.stages.grid import bucket_at, count_bits, hits_in_layers
from garlic_gpu.stages.index import DISTANCE, EVENT, LAYER, PSEUDO_LAYER, UX, UY, UZ, Index, chord2, window_around
from garlic_gpu.stages.union_find import find_root, unite

# Clusters lie side by side on a surface, so on average each touches about six others at most.
_SLOTS_PER_CLUSTER = 32
_PAIR, _LAYERS = range(2)


def _record(contacts: Array, lower: int, higher: int, layer: int) -> None:
    pair = higher << 32 | lower
    slot = scramble(pair, len(contacts))
    for _ in range(len(contacts)):
        holder = i64(atomic_cas(contacts, (slot, _PAIR), u64(0), u64(pair)))
        if holder == 0 or holder == pair:
            atomic_or(contacts, (slot, _LAYERS), u64(1 << layer))
            break
        slot = 0 if slot + 1 == len(contacts) else slot + 1


@kernel
def _find_contacts(n: int, hits: Array, tags: Array, grid: Array, label: Array, reach: float, contacts: Array) -> None:
    for i in range(first(), n, stride()):
        own = i64(label[i])
        if own < 0:
            continue
        chord = reach / hits[i, DISTANCE]
        layer = i64(tags[i, LAYER])
        row, rows, column, columns = window_around(hits, tags, grid, i, chord)
        for r in range(row, row + rows):
            for c in range(column, column + columns):
                begin, end = hits_in_layers(grid, bucket_at(grid, i64(tags[i, EVENT]), r, c), layer, layer)
                for j in range(begin, end):
                    other = i64(label[j])
                    if u64(other) >= u64(own):  # or -1: one comparison is predicted far better than two
                        continue
                    if chord2(hits, j, hits[i, UX], hits[i, UY], hits[i, UZ]) < chord * chord:
                        _record(contacts, other, own, i64(tags[i, PSEUDO_LAYER]))


@kernel
def _join(n: int, contacts: Array, layers: Array, fraction: float, parent: Array) -> None:
    for slot in range(first(), n, stride()):
        pair = i64(contacts[slot, _PAIR])
        if pair != 0:
            common = layers[pair >> 32] & layers[pair & 0xFFFFFFFF]
            if count_bits(i64(contacts[slot, _LAYERS]) & common) > fraction * count_bits(common):
                unite(parent, find_root(parent, pair >> 32), find_root(parent, pair & 0xFFFFFFFF))


@kernel
def _find_roots(n: int, parent: Array, roots: Array) -> None:
    for c in range(first(), n, stride()):
        roots[c] = find_root(parent, c)


def merge(index: Index, clusters: Clusters, kept: Array, settings: Merging) -> Clusters:
    """The clusters that are `kept`, merged, in the order of their first members."""
    device, xp, n = index.device, index.device.xp, len(clusters)
    contacts = xp.zeros((_SLOTS_PER_CLUSTER * n, 2), np.uint64)
    reach = settings.distance_cells * index.detector.cell_size
    numbers = xp.arange(n, dtype=np.int32)
    label = renumber(device, clusters.label, xp.where(kept, numbers, np.int32(-1)))
    _find_contacts(device, len(index), index.hits, index.tags, index.grid, label, reach, contacts)
    parent, roots = numbers.copy(), xp.empty(n, np.int32)
    _join(device, len(contacts), contacts, clusters.layers, settings.layer_fraction, parent)
    _find_roots(device, n, parent, roots)
    chosen = device.select(kept & (roots == numbers))
    return sum_clusters(index, renumber(device, label, places_in(device, chosen, n)[roots]), len(chosen))
