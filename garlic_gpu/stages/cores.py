"""Core building (sections 5.1 and 5.5, step 2): the hits in a cylinder about each axis, up to the first gap."""

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import atomic_add, atomic_or, first, i64, sqrt, stride, u64
from garlic_gpu.config import Cores
from garlic_gpu.detector.geometry import LAST_PSEUDO_LAYER, layers_within, near_overlap, squared, unit
from garlic_gpu.stages.axes import DX, DY, DZ, EVENT, LENGTH, X, Y, Z, along_and_across2
from garlic_gpu.stages.bins import FIXED_POINT
from garlic_gpu.stages.claims import Claims, claim, is_open, open_claims
from garlic_gpu.stages.grid import chord_of, count_bits, hits_in_strip, window
from garlic_gpu.stages.index import DEPTH, ENERGY, LAYER, MIPS, PSEUDO_LAYER, Index, position

_RADIUS, _WIDE_RADIUS, _FIRST_STACK, _FIRST_GAP, _SECOND_GAP, _EARLY_DEPTH, _EARLY_HITS, _START_MIPS = range(8)
# Of a cylinder: masks of its layers with any hit and with a large one, its early hits and its energy.
_FILLED, _LARGE, _N_EARLY, _ENERGY = range(4)


def _window(grid: Array, geometry: Array, axes: Array, a: int, cuts: Array) -> tuple[int, ...]:
    length = axes[a, LENGTH]
    ax, ay, az = unit(axes[a, X], axes[a, Y], axes[a, Z])
    bx, by, bz = unit(
        axes[a, X] + length * axes[a, DX], axes[a, Y] + length * axes[a, DY], axes[a, Z] + length * axes[a, DZ]
    )
    ux, uy, uz = unit(ax + bx, ay + by, az + bz)
    distance = sqrt(squared(axes[a, X], axes[a, Y], axes[a, Z]))
    inward = min(ax * axes[a, DX] + ay * axes[a, DY] + az * axes[a, DZ], 0.0) * length
    spread = sqrt(squared(ax - ux, ay - uy, az - uz))
    chord = spread + chord_of(cuts[_WIDE_RADIUS], distance + inward)
    if not near_overlap(geometry, ux, uy, uz, chord):
        chord = spread + chord_of(cuts[_RADIUS], distance + inward)
    return window(grid, i64(axes[a, EVENT]), ux, uy, uz, chord)


def _farness(hits: Array, tags: Array, axes: Array, a: int, cuts: Array, i: int) -> float:
    """The squared distance from the axis over that of the wider cylinder; above 1 for a hit outside its cylinder."""
    x, y, z = position(hits, i)
    along, across2 = along_and_across2(axes, a, x, y, z)
    radius = cuts[_WIDE_RADIUS] if tags[i, PSEUDO_LAYER] > tags[i, LAYER] else cuts[_RADIUS]
    if across2 > radius * radius or along < 0.0 or along > axes[a, LENGTH]:
        return 2.0
    return across2 / (cuts[_WIDE_RADIUS] * cuts[_WIDE_RADIUS])


def _last_layer(filled: int, start: int, early_hits: int, cuts: Array) -> int:
    empty = 0
    for layer in range(start, LAST_PSEUDO_LAYER + 1):
        in_first_stack = layer < cuts[_FIRST_STACK]
        if not in_first_stack and early_hits < cuts[_EARLY_HITS]:
            return layer - 1
        empty = 0 if (filled >> layer) & 1 == 1 else empty + 1
        if layer == cuts[_FIRST_STACK]:
            empty = min(empty, 1)
        if empty >= (cuts[_FIRST_GAP] if in_first_stack else cuts[_SECOND_GAP]):
            return layer
    return LAST_PSEUDO_LAYER


@kernel
def _scan(
    n: int,
    lanes: int,
    hits: Array,
    tags: Array,
    grid: Array,
    geometry: Array,
    axes: Array,
    cuts: Array,
    words: Array,
    cylinders: Array,
) -> None:
    """A slanted track's window is wide, so `lanes` threads share its strips."""
    for thread in range(first(), n, stride()):
        a = thread // lanes
        if axes[a, LENGTH] == 0.0:
            continue
        row, rows, column, columns = _window(grid, geometry, axes, a, cuts)
        filled, large, early_hits, energy = 0, 0, 0, 0
        for strip in range(thread - a * lanes, 2 * rows, lanes):
            begin, end = hits_in_strip(grid, i64(axes[a, EVENT]), row, column, columns, strip)
            for i in range(begin, end):
                if _farness(hits, tags, axes, a, cuts, i) <= 1.0 and is_open(words, i, 0):
                    layer = i64(tags[i, PSEUDO_LAYER])
                    filled |= 1 << layer
                    large |= i64(hits[i, MIPS] >= cuts[_START_MIPS]) << layer
                    early_hits += i64(layer < cuts[_FIRST_STACK] and hits[i, DEPTH] <= cuts[_EARLY_DEPTH])
                    energy += i64(hits[i, ENERGY] * FIXED_POINT)
        if filled != 0:
            atomic_or(cylinders, (a, _FILLED), u64(filled))
            atomic_or(cylinders, (a, _LARGE), u64(large))
            atomic_add(cylinders, (a, _N_EARLY), u64(early_hits))
            atomic_add(cylinders, (a, _ENERGY), u64(energy))


@kernel
def _find_ends(n: int, cylinders: Array, min_energies: Array, cuts: Array, ends: Array) -> None:
    for a in range(first(), n, stride()):
        large = cylinders[a, _LARGE]
        ends[a] = -1
        if large != 0 and cylinders[a, _ENERGY] >= min_energies[a] * FIXED_POINT:
            start = count_bits((large & -large) - 1)
            ends[a] = _last_layer(cylinders[a, _FILLED], start, cylinders[a, _N_EARLY], cuts)


@kernel
def _claim(
    n: int,
    lanes: int,
    hits: Array,
    tags: Array,
    grid: Array,
    geometry: Array,
    axes: Array,
    cuts: Array,
    words: Array,
    ends: Array,
    queue: Array,
    counts: Array,
) -> None:
    for thread in range(first(), n, stride()):
        a = thread // lanes
        if ends[a] < 0:
            continue
        row, rows, column, columns = _window(grid, geometry, axes, a, cuts)
        for strip in range(thread - a * lanes, 2 * rows, lanes):
            begin, end = hits_in_strip(grid, i64(axes[a, EVENT]), row, column, columns, strip)
            for i in range(begin, end):
                far = _farness(hits, tags, axes, a, cuts, i)
                if far <= 1.0 and tags[i, PSEUDO_LAYER] <= ends[a] and is_open(words, i, 0):
                    claim(words, queue, counts, 0, i, 0, far, a)


def build_cores(
    index: Index, axes: Array, allowed: Array, settings: Cores, start_mips: float, min_energies: Array | None = None
) -> Claims:
    """Gaps count from the first hit of `start_mips`. An axis has no core if its cylinder lacks `min_energies`."""
    device, radius = index.device, settings.radius_cells * index.detector.cell_size
    cuts = (
        radius,
        radius * settings.overlap_factor,
        layers_within(index.detector, settings.first_stack_x0),
        settings.first_gap_layers,
        settings.second_gap_layers,
        settings.early_depth_x0,
        settings.min_early_hits,
        start_mips,
    )
    xp, n, limits = device.xp, len(axes), device.upload(np.array(cuts))
    claims, cylinders, ends = open_claims(device, allowed), xp.zeros((n, _ENERGY + 1), np.int64), xp.empty(n, np.int32)
    search = device.lanes, index.hits, index.tags, index.grid, index.geometry, axes, limits, claims.words
    _scan(device, n * device.lanes, *search, cylinders.view(np.uint64))
    _find_ends(device, n, cylinders, xp.zeros(n) if min_energies is None else min_energies, limits, ends)
    _claim(device, n * device.lanes, *search, ends, claims.queue, claims.counts)
    return claims
