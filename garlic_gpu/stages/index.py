"""Hits in a canonical order, with their geometry and a grid to find them by.

The order within an event depends on its hits alone. So later stages may break ties on a hit's number and sum in
that order, and still give one answer for any batch, thread count or order of the input.
"""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, Device, kernel
from garlic_gpu.compute.intrinsics import atomic_add, atomic_or, f64, first, i64, sqrt, stride, u64
from garlic_gpu.detector.description import Detector
from garlic_gpu.detector.geometry import (
    GEV_PER_MIP,
    apothem,
    pack_geometry,
    part_at,
    squared,
    surface_layer,
    true_depth,
)
from garlic_gpu.stages.batch import Batch, run_holding
from garlic_gpu.stages.grid import (
    COLUMNS,
    ROWS,
    TILE,
    bucket_at,
    column_of,
    count_bits,
    layers_below,
    rough_atan2,
    row_of,
    window_at,
)

UX, UY, UZ, DISTANCE, ENERGY, MIPS, DEPTH, THETA, PHI, SINE = range(10)
EVENT, LAYER, PSEUDO_LAYER, SOURCE = range(4)
_BUCKET, _SLOT = PSEUDO_LAYER, SOURCE  # while sorting


@dataclass(frozen=True)
class Index:
    device: Device
    detector: Detector
    geometry: Array
    n_events: int
    hits: Array
    """float64: the direction and distance from the origin, GeV, MIPs, depth in X0, and rough angles."""
    tags: Array
    """int32: the event, the surface layer, the pseudo-layer and the hit's place in the input."""
    grid: Array
    gain: Array
    """For each event, the factor by which gap hits have raised its showers' energies."""

    def __len__(self) -> int:
        return len(self.hits)


def position(hits: Array, i: int) -> tuple[float, float, float]:
    return hits[i, UX] * hits[i, DISTANCE], hits[i, UY] * hits[i, DISTANCE], hits[i, UZ] * hits[i, DISTANCE]


def chord2(hits: Array, i: int, ux: float, uy: float, uz: float) -> float:
    """The squared distance on the unit sphere between a hit and a direction."""
    return squared(hits[i, UX] - ux, hits[i, UY] - uy, hits[i, UZ] - uz)


def window_around(hits: Array, tags: Array, grid: Array, i: int, chord: float) -> tuple[int, ...]:
    return window_at(grid, i64(tags[i, EVENT]), hits[i, THETA], hits[i, PHI], hits[i, SINE], chord)


def _tiles(hit_offsets: np.ndarray) -> tuple[np.ndarray, int]:
    counts = np.diff(hit_offsets)
    bits = np.frexp(counts)[1].astype(np.int64)
    width, height = np.minimum(1 << bits // 2, COLUMNS), np.minimum(1 << (bits + 1) // 2, ROWS)
    ends = np.cumsum(width * height)
    first_bucket = TILE * len(counts) + 2 * (ends - width * height)
    return np.column_stack([first_bucket, width, height, hit_offsets[:-1], counts]).ravel(), int(ends[-1:].sum())


@kernel
def _locate(
    n: int, xs: Array, ys: Array, zs: Array, offsets: Array, geometry: Array, grid: Array, masks: Array, found: Array
) -> None:
    for i in range(first(), n, stride()):
        x = f64(xs[i])
        y = f64(ys[i])
        z = f64(zs[i])
        event = run_holding(offsets, i)
        layer = surface_layer(geometry, apothem(geometry, x, y), z)
        bucket = bucket_at(grid, event, row_of(rough_atan2(sqrt(x * x + y * y), z)), column_of(rough_atan2(y, x)))
        atomic_or(masks, bucket, u64(1 << layer))
        found[i, EVENT] = event
        found[i, LAYER] = layer
        found[i, _BUCKET] = bucket


@kernel
def _count_cells(n: int, grid: Array, first_bucket: int, counts: Array) -> None:
    for bucket in range(first(), n, stride()):
        counts[bucket] = count_bits(grid[first_bucket + 2 * bucket])


def _cell_of(grid: Array, found: Array, i: int) -> int:
    return grid[found[i, _BUCKET] + 1] + count_bits(grid[found[i, _BUCKET]] & layers_below(i64(found[i, LAYER])))


@kernel
def _count_hits(n: int, grid: Array, first_cell: int, found: Array, counts: Array) -> None:
    for i in range(first(), n, stride()):
        found[i, _SLOT] = atomic_add(counts, _cell_of(grid, found, i) - first_cell, 1)


@kernel
def _place(n: int, xs: Array, ys: Array, zs: Array, energies: Array, grid: Array, found: Array, keys: Array) -> None:
    for i in range(first(), n, stride()):
        # Any number will do that differs between the hits of a cell. These products are exact, fused or not.
        key = f64(xs[i]) * 1031.0 + f64(ys[i]) * 33.25 + f64(zs[i]) * 1.0625 + f64(energies[i]) * 0.0009765625
        keys[grid[_cell_of(grid, found, i)] + found[i, _SLOT]] = key


@kernel
def _rank(n: int, grid: Array, found: Array, keys: Array, sources: Array) -> None:
    for i in range(first(), n, stride()):
        cell = _cell_of(grid, found, i)
        own = grid[cell] + found[i, _SLOT]
        place = grid[cell]
        for j in range(grid[cell], grid[cell + 1]):
            place += i64(keys[j] < keys[own]) + (i64(keys[j] == keys[own]) & i64(j < own))
        sources[place] = i


@kernel
def _describe(
    n: int,
    xs: Array,
    ys: Array,
    zs: Array,
    energies: Array,
    layers: Array,
    geometry: Array,
    found: Array,
    sources: Array,
    hits: Array,
    tags: Array,
) -> None:
    for i in range(first(), n, stride()):
        source = sources[i]
        x = f64(xs[source])
        y = f64(ys[source])
        z = f64(zs[source])
        radius = apothem(geometry, x, y)
        across = sqrt(x * x + y * y)
        distance = max(sqrt(squared(x, y, z)), 1e-9)
        pseudo_layer, depth = true_depth(geometry, radius, z, distance, i64(found[source, LAYER]))
        hits[i, UX] = x / distance
        hits[i, UY] = y / distance
        hits[i, UZ] = z / distance
        hits[i, DISTANCE] = distance
        hits[i, ENERGY] = energies[source]
        hits[i, MIPS] = hits[i, ENERGY] / geometry[GEV_PER_MIP + 64 * part_at(geometry, radius, z) + layers[source]]
        hits[i, DEPTH] = depth
        hits[i, THETA] = rough_atan2(across, z)
        hits[i, PHI] = rough_atan2(y, x)
        hits[i, SINE] = across / distance
        tags[i, EVENT] = found[source, EVENT]
        tags[i, LAYER] = found[source, LAYER]
        tags[i, PSEUDO_LAYER] = pseudo_layer
        tags[i, SOURCE] = source


def build_index(device: Device, detector: Detector, batch: Batch) -> Index:
    """A counting sort by event, bucket and layer."""
    xp, n = device.xp, int(batch.hit_offsets[-1])
    geometry = device.upload(pack_geometry(detector))
    x, y, z, energy, layer = map(device.upload, batch.hit_columns)
    tiles, n_buckets = _tiles(batch.hit_offsets)
    first_bucket, first_cell = len(tiles), len(tiles) + 2 * (n_buckets + 1)
    grid = xp.zeros(first_cell + n + 1, np.int64)
    grid[:first_bucket] = device.upload(tiles)

    found = xp.empty((n, 4), np.int32)
    _locate(device, n, x, y, z, device.upload(batch.hit_offsets), geometry, grid, grid.view(np.uint64), found)
    cells = xp.empty(n_buckets, np.int32)
    _count_cells(device, n_buckets, grid, first_bucket, cells)
    grid[first_bucket + 1 : first_cell : 2] = device.offsets(cells) + first_cell
    counts = xp.zeros(n, np.int32)
    _count_hits(device, n, grid, first_cell, found, counts)
    grid[first_cell:] = device.offsets(counts)

    keys, sources = xp.empty(n), xp.empty(n, np.int32)
    _place(device, n, x, y, z, energy, grid, found, keys)
    _rank(device, n, grid, found, keys, sources)
    hits, tags = xp.empty((n, SINE + 1)), xp.empty((n, SOURCE + 1), np.int32)
    _describe(device, n, x, y, z, energy, layer, geometry, found, sources, hits, tags)
    gain = device.upload(np.where(batch.gap_filled, detector.gap_gain, 1.0))
    return Index(device, detector, geometry, batch.n_events, hits, tags, grid, gain)
