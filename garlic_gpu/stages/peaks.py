"""Where photons may be: peaks in towers of one cell that point at the origin, over the whole ECAL.

No hit is vetoed first, so a photon beside a track has a peak too. Towers are summed twice: over the shower, and
over its start alone, where a soft photon still stands out from a hard neighbour's halo.
"""

from dataclasses import dataclass
from math import pi

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import f64, fabs, first, floor, i64, square, stride
from garlic_gpu.detector.geometry import CELL, ENDCAP_Z, GEV_PER_MIP, RADIUS, front_face, squared
from garlic_gpu.stages.axes import AXIS_COLUMNS, aim_from_origin
from garlic_gpu.stages.bins import FIXED_POINT, SUM_UX, SUM_UY, SUM_UZ, WEIGHT, bin_hits, find_bin, sum_bins
from garlic_gpu.stages.index import DEPTH, ENERGY, EVENT, PHI, SINE, UZ, Index

_ROW = 1 << 20
MIN_TOWER_MIPS = 3.0
MIN_PEAK_MIPS = 7.0
"""In the tower and its eight neighbours."""
RIVAL_CELLS = 1.6
"""A higher tower hides a peak if their centres of gravity are closer than this."""
SHOWER_X0, START_X0 = 14.0, 5.0


@dataclass(frozen=True)
class Peaks:
    axes: Array
    top: Array
    """For each peak, its tower."""
    tower: Array
    """For each hit, the row of `tower_sums` that holds its tower."""
    tower_sums: Array


def depth_weight(depth: Array, half_depth: float) -> Array:
    """Falls from 1 to a half at `half_depth`: the deeper part of a shower is wider, and says less of its axis."""
    ratio2 = depth * depth / (half_depth * half_depth)
    return 1.0 / (1.0 + ratio2 * ratio2)


def _columns_in(geometry: Array, row: int) -> int:
    """Rows run along a cylinder about the barrel's front face, then inward across its ends."""
    radius = min(geometry[RADIUS], geometry[ENDCAP_Z] + geometry[RADIUS] - fabs(row - _ROW // 2 + 0.5) * geometry[CELL])
    return max(i64(2.0 * pi * radius / geometry[CELL]), 1)


@kernel
def _find_towers(n: int, hits: Array, geometry: Array, keys: Array, whole: Array, early: Array) -> None:
    for i in range(first(), n, stride()):
        height = fabs(hits[i, UZ])
        if height * geometry[RADIUS] < geometry[ENDCAP_Z] * hits[i, SINE]:
            along = geometry[RADIUS] * height / hits[i, SINE]
        else:
            along = geometry[ENDCAP_Z] + geometry[RADIUS] - geometry[ENDCAP_Z] * hits[i, SINE] / max(height, 1e-9)
        row = i64(floor((along if hits[i, UZ] > 0.0 else -along) / geometry[CELL])) + _ROW // 2
        columns = _columns_in(geometry, row)
        keys[i] = row * _ROW + min(i64((hits[i, PHI] / (2.0 * pi) + 0.5) * columns), columns - 1)
        whole[i] = hits[i, ENERGY] * depth_weight(hits[i, DEPTH], SHOWER_X0)
        early[i] = hits[i, ENERGY] * depth_weight(hits[i, DEPTH], START_X0)


def _centre(sums: Array, tower: int) -> tuple[float, float, float]:
    per_weight = 1.0 / max(f64(sums[tower, WEIGHT]), 1.0)
    return sums[tower, SUM_UX] * per_weight, sums[tower, SUM_UY] * per_weight, sums[tower, SUM_UZ] * per_weight


@kernel
def _find_peaks(
    n: int,
    tags: Array,
    grid: Array,
    geometry: Array,
    keys: Array,
    table: Array,
    sums: Array,
    taken: Array,
    is_peak: Array,
    directions: Array,
) -> None:
    """`taken` marks the peaks of an earlier pass, beside which no new one is made."""
    mip = geometry[GEV_PER_MIP] * FIXED_POINT
    for i in range(first(), n, stride()):
        is_peak[i] = taken[i]
        height = sums[i, WEIGHT]
        if height < MIN_TOWER_MIPS * mip or taken[i]:
            continue
        ux, uy, uz = _centre(sums, i)
        distance, _ = front_face(geometry, ux, uy, uz)
        close2 = square(RIVAL_CELLS * geometry[CELL] / distance)
        own_row = keys[i] >> 20
        turn = ((keys[i] & (_ROW - 1)) + 0.5) / _columns_in(geometry, own_row)
        x, y, z, total = 0.0, 0.0, 0.0, 0.0
        stands_out = True
        for row in range(own_row - 1, own_row + 2):
            columns = _columns_in(geometry, row)
            for step in range(-1, 2):
                column = i64(turn * columns) + step
                column += columns * (i64(column < 0) - i64(column >= columns))
                other = find_bin(grid, table, keys, i64(tags[i, EVENT]), row * _ROW + column) if stands_out else -1
                if other < 0:
                    continue
                ox, oy, oz = _centre(sums, other)
                weight = f64(sums[other, WEIGHT])
                total += weight
                if squared(ox - ux, oy - uy, oz - uz) < close2:
                    higher = sums[other, WEIGHT] > height or (sums[other, WEIGHT] == height and other > i)
                    stands_out = not higher and not taken[other]
                    x, y, z = x + weight * ox, y + weight * oy, z + weight * oz
        if stands_out and total >= MIN_PEAK_MIPS * mip:
            is_peak[i] = True
            directions[i, 0], directions[i, 1], directions[i, 2] = x, y, z


@kernel
def _aim(n: int, tags: Array, geometry: Array, towers: Array, directions: Array, axes: Array) -> None:
    for a in range(first(), n, stride()):
        i = towers[a]
        aim_from_origin(geometry, axes, a, i64(tags[i, EVENT]), directions[i, 0], directions[i, 1], directions[i, 2])


def find_peaks(index: Index) -> Peaks:
    device, xp, n = index.device, index.device.xp, len(index)
    keys, whole, early = xp.empty(n, np.int64), xp.empty(n), xp.empty(n)
    _find_towers(device, n, index.hits, index.geometry, keys, whole, early)
    bins = bin_hits(index, keys)
    maps = sum_bins(index, bins, whole), sum_bins(index, bins, early)
    is_peak, directions = xp.zeros(n, np.bool_), xp.empty((n, 3))
    for sums in maps:
        taken, is_peak = is_peak, xp.empty(n, np.bool_)
        lookup = index.tags, index.grid, index.geometry, keys, bins.table
        _find_peaks(device, n, *lookup, sums, taken, is_peak, directions)
    towers = device.select(is_peak)
    axes = xp.empty((len(towers), AXIS_COLUMNS))
    _aim(device, len(towers), index.tags, index.geometry, towers, directions, axes)
    return Peaks(axes, towers, bins.leader, maps[0])
