"""Core building (sections 5.1 and 5.5, step 2): the hits in a cylinder about each axis, up to the first gap."""

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import first, i64, sqrt, stride
from garlic_gpu.config import Cores
from garlic_gpu.detector.geometry import LAST_PSEUDO_LAYER, layers_within, near_overlap, squared, unit
from garlic_gpu.stages.axes import DX, DY, DZ, EVENT, LENGTH, X, Y, Z, along_and_across2
from garlic_gpu.stages.claims import Claims, claim, is_open, open_claims
from garlic_gpu.stages.grid import chord_of, hits_in_strip, window
from garlic_gpu.stages.index import DEPTH, ENERGY, LAYER, MIPS, PSEUDO_LAYER, Index, position

_RADIUS, _WIDE_RADIUS, _FIRST_STACK, _FIRST_GAP, _SECOND_GAP, _EARLY_DEPTH, _EARLY_HITS, _START_MIPS = range(8)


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
def _build(
    n: int,
    hits: Array,
    tags: Array,
    grid: Array,
    geometry: Array,
    axes: Array,
    min_energies: Array,
    cuts: Array,
    words: Array,
    queue: Array,
    counts: Array,
) -> None:
    for a in range(first(), n, stride()):
        if axes[a, LENGTH] == 0.0:
            continue
        event = i64(axes[a, EVENT])
        row, rows, column, columns = _window(grid, geometry, axes, a, cuts)
        filled = 0
        start = LAST_PSEUDO_LAYER + 1
        early_hits = 0
        energy = 0.0
        for strip in range(2 * rows):
            begin, end = hits_in_strip(grid, event, row, column, columns, strip)
            for i in range(begin, end):
                if _farness(hits, tags, axes, a, cuts, i) <= 1.0 and is_open(words, i, 0):
                    layer = i64(tags[i, PSEUDO_LAYER])
                    filled |= 1 << layer
                    start = min(start, layer) if hits[i, MIPS] >= cuts[_START_MIPS] else start
                    early_hits += i64(layer < cuts[_FIRST_STACK] and hits[i, DEPTH] <= cuts[_EARLY_DEPTH])
                    energy += hits[i, ENERGY]
        if start > LAST_PSEUDO_LAYER or energy < min_energies[a]:
            continue
        last = _last_layer(filled, start, early_hits, cuts)
        for strip in range(2 * rows):
            begin, end = hits_in_strip(grid, event, row, column, columns, strip)
            for i in range(begin, end):
                far = _farness(hits, tags, axes, a, cuts, i)
                if far <= 1.0 and tags[i, PSEUDO_LAYER] <= last and is_open(words, i, 0):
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
    least = device.xp.zeros(len(axes)) if min_energies is None else min_energies
    claims = open_claims(device, allowed)
    outputs = claims.words, claims.queue, claims.counts
    lookup = index.hits, index.tags, index.grid, index.geometry
    _build(device, len(axes), *lookup, axes, least, device.upload(np.array(cuts)), *outputs)
    return claims
