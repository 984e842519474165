"""Clusters: the hits that each holds, their energy and their centre of gravity."""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, Device, kernel
from garlic_gpu.compute.intrinsics import first, i64, stride
from garlic_gpu.stages import index as hit
from garlic_gpu.stages.index import Index, position

X, Y, Z, ENERGY, N_HITS, EVENT = range(6)


@dataclass(frozen=True)
class Clusters:
    label: Array
    """For each hit, its cluster, or -1."""
    starts: Array
    members: Array
    """The hits of cluster c are `members[starts[c]:starts[c + 1]]`, rising."""
    rows: Array
    """float64, a row for each cluster. One without hits has zeros."""
    layers: Array
    """For each cluster, a bit for each pseudo-layer in which it has a hit."""

    def __len__(self) -> int:
        return len(self.rows)


@kernel
def _sum(n: int, hits: Array, tags: Array, starts: Array, members: Array, rows: Array, layers: Array) -> None:
    for c in range(first(), n, stride()):
        sum_x, sum_y, sum_z, energy = 0.0, 0.0, 0.0, 0.0
        filled = 0
        for m in range(i64(starts[c]), i64(starts[c + 1])):
            i = i64(members[m])
            x, y, z = position(hits, i)
            weight = hits[i, hit.ENERGY]
            sum_x, sum_y, sum_z, energy = sum_x + weight * x, sum_y + weight * y, sum_z + weight * z, energy + weight
            filled |= 1 << i64(tags[i, hit.PSEUDO_LAYER])
        layers[c] = filled
        if energy > 0.0:
            rows[c, X], rows[c, Y], rows[c, Z] = sum_x / energy, sum_y / energy, sum_z / energy
            rows[c, ENERGY] = energy
            rows[c, N_HITS] = starts[c + 1] - starts[c]
            rows[c, EVENT] = tags[members[starts[c]], hit.EVENT]


def sum_clusters(index: Index, label: Array, n_clusters: int) -> Clusters:
    device, xp = index.device, index.device.xp
    starts, members = device.group(label, n_clusters)
    clusters = Clusters(label, starts, members, xp.zeros((n_clusters, EVENT + 1)), xp.empty(n_clusters, np.int64))
    _sum(device, n_clusters, index.hits, index.tags, starts, members, clusters.rows, clusters.layers)
    return clusters


@kernel
def _look_up(n: int, label: Array, numbers: Array, renumbered: Array) -> None:
    for i in range(first(), n, stride()):
        renumbered[i] = i64(numbers[label[i]]) if label[i] >= 0 else -1


def renumber(device: Device, label: Array, numbers: Array) -> Array:
    """Each hit's label replaced by that cluster's entry in `numbers`."""
    renumbered = device.xp.empty(len(label), np.int32)
    _look_up(device, len(label), label, numbers, renumbered)
    return renumbered


def places_in(device: Device, chosen: Array, n_clusters: int) -> Array:
    """For each cluster, its place in `chosen`, or -1."""
    places = device.xp.full(n_clusters, -1, np.int32)
    places[chosen] = device.xp.arange(len(chosen), dtype=np.int32)
    return places
