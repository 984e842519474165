"""Seed finding (section 5.5, step 1): peaks of each pre-cluster's early hits, projected on a plane."""

from math import ceil

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import f64, first, floor, i64, stride
from garlic_gpu.config import Seeds
from garlic_gpu.detector.geometry import front_face, layers_within, squared, transverse_axes, unit
from garlic_gpu.stages.axes import AXIS_COLUMNS, aim_from_origin
from garlic_gpu.stages.bins import COUNT, NO_BIN, SUM_UX, SUM_UY, SUM_UZ, WEIGHT, bin_hits, find_bin, leaders, sum_bins
from garlic_gpu.stages.index import ENERGY, EVENT, MIPS, PSEUDO_LAYER, UX, UY, UZ, Index
from garlic_gpu.stages.precluster import SUM_X, SUM_Y, SUM_Z, PreclusterMap

_ROW = 1 << 16  # a key is the pre-cluster, the row and the column
_LAST_BIN = _ROW / 2 - 1024


def _centre_direction(sums: Array, label: int) -> tuple[float, float, float]:
    return unit(f64(sums[label, SUM_X]), f64(sums[label, SUM_Y]), f64(sums[label, SUM_Z]))


def _bin_number(coordinate: float) -> int:
    return i64(min(max(floor(coordinate + 0.5), -_LAST_BIN), _LAST_BIN)) + _ROW // 2


@kernel
def _project(
    n: int,
    hits: Array,
    tags: Array,
    geometry: Array,
    label: Array,
    centres: Array,
    n_layers: int,
    min_mips: float,
    bin_mm: float,
    keys: Array,
    weights: Array,
) -> None:
    for i in range(first(), n, stride()):
        keys[i] = NO_BIN
        if label[i] < 0 or tags[i, PSEUDO_LAYER] >= n_layers or hits[i, MIPS] < min_mips:
            continue
        ux, uy, uz = _centre_direction(centres, i64(label[i]))
        distance, _ = front_face(geometry, ux, uy, uz)
        ax, ay, bx, by, bz = transverse_axes(ux, uy, uz)
        # Stereographic, so that a pre-cluster of any extent has a projection.
        cosine = hits[i, UX] * ux + hits[i, UY] * uy + hits[i, UZ] * uz
        scale = 2.0 * distance / (bin_mm * max(1.0 + cosine, 1e-6))
        column = _bin_number(scale * (hits[i, UX] * ax + hits[i, UY] * ay))
        row = _bin_number(scale * (hits[i, UX] * bx + hits[i, UY] * by + hits[i, UZ] * bz))
        keys[i] = (i64(label[i]) * _ROW + row) * _ROW + column
        weights[i] = hits[i, ENERGY]


@kernel
def _gather(
    n: int,
    tags: Array,
    grid: Array,
    geometry: Array,
    centres: Array,
    keys: Array,
    table: Array,
    sums: Array,
    starts: Array,
    ranked: Array,
    cuts: Array,
    axes: Array,
    accepted: Array,
) -> None:
    """A thread takes a pre-cluster's bins by falling energy. A bin that joins a group has its count cleared."""
    half_centre, half_window, min_hits = i64(cuts[0]), i64(cuts[1]), i64(cuts[2])
    for label in range(first(), n, stride()):
        for place in range(i64(starts[label]), i64(starts[label + 1])):
            top = i64(ranked[place])
            if sums[top, COUNT] == 0:
                continue
            event = i64(tags[top, EVENT])
            ux, uy, uz = _centre_direction(centres, label)
            distance, _ = front_face(geometry, ux, uy, uz)
            x, y, z = 0.0, 0.0, 0.0
            for row in range(-half_centre, half_centre + 1):
                for column in range(-half_centre, half_centre + 1):
                    b = find_bin(grid, table, keys, event, keys[top] + row * _ROW + column)
                    if b >= 0 and sums[b, COUNT] > 0:
                        x, y, z = x + sums[b, SUM_UX], y + sums[b, SUM_UY], z + sums[b, SUM_UZ]
            ux, uy, uz = unit(x, y, z)
            x, y, z = 0.0, 0.0, 0.0
            n_hits = 0
            # Few pre-clusters have more bins left than the window has.
            side = 2 * half_window + 1
            left = starts[label + 1] - place
            for k in range(min(left, side * side)):
                if left <= side * side:
                    b = i64(ranked[place + k])
                else:
                    offset = (k // side - half_window) * _ROW + k % side - half_window
                    b = find_bin(grid, table, keys, event, keys[top] + offset)
                if b < 0 or sums[b, COUNT] == 0:
                    continue
                bx, by, bz = unit(f64(sums[b, SUM_UX]), f64(sums[b, SUM_UY]), f64(sums[b, SUM_UZ]))
                if b == top or squared(bx - ux, by - uy, bz - uz) * distance * distance <= cuts[3] * cuts[3]:
                    x, y, z = x + sums[b, SUM_UX], y + sums[b, SUM_UY], z + sums[b, SUM_UZ]
                    n_hits += sums[b, COUNT]
                    sums[b, COUNT] = 0
            accepted[place] = n_hits >= min_hits
            aim_from_origin(geometry, axes, place, event, x, y, z)


def find_seeds(index: Index, preclusters: PreclusterMap, settings: Seeds) -> Array:
    """Axes from the origin, by event and pre-cluster, each pre-cluster's in the order found."""
    device, xp, n = index.device, index.device.xp, len(index)
    bin_mm = settings.bin_cells * index.detector.cell_size
    keys, weights = xp.empty(n, np.int64), xp.empty(n)
    hit_cuts = layers_within(index.detector, settings.max_depth_x0), settings.min_hit_mips, bin_mm
    label, centres = preclusters.label, preclusters.sums
    _project(device, n, index.hits, index.tags, index.geometry, label, centres, *hit_cuts, keys, weights)
    bins = bin_hits(index, keys)
    sums = sum_bins(index, bins, weights)

    tops = leaders(index, bins)
    tops = tops[xp.argsort(-sums[tops, WEIGHT], kind="stable")]
    starts, members = device.group(label[tops], len(centres))
    half_centre = settings.centre_bins // 2
    half_window = half_centre + 1 + ceil(settings.radius_mm / bin_mm)
    cuts = device.upload(np.array([half_centre, half_window, settings.min_hits, settings.radius_mm], np.float64))
    axes, accepted = xp.empty((len(tops), AXIS_COLUMNS)), xp.zeros(len(tops), np.bool_)
    histogram = keys, bins.table, sums, starts, tops[members]
    _gather(device, len(centres), index.tags, index.grid, index.geometry, centres, *histogram, cuts, axes, accepted)
    return axes[device.select(accepted)]
