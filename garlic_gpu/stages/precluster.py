"""Pre-clustering (section 5.4): exact single linkage in three dimensions.

Consecutive hits of a bucket that are within the linking distance form a run, which is connected already.
Only runs are linked, and most pairs of runs are settled by their bounding boxes.
"""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import atomic_add, first, i64, sqrt, stride, u64
from garlic_gpu.config import Preclusters
from garlic_gpu.detector.geometry import squared
from garlic_gpu.stages.bins import FIXED_POINT
from garlic_gpu.stages.grid import chord_of, column_of, hits_in_strip, row_of
from garlic_gpu.stages.index import (
    DISTANCE,
    ENERGY,
    EVENT,
    PHI,
    THETA,
    UX,
    UY,
    UZ,
    Index,
    chord2,
    position,
    window_around,
)
from garlic_gpu.stages.union_find import find_root, unite

SUM_X, SUM_Y, SUM_Z, N_HITS = range(4)
_LOW, _HIGH, _REACH = 0, 3, 6
_IN_BLOCK = 31
"""A run stays within one block of 32 hits, so no thread has to compare the cores of two showers hit by hit."""


@dataclass(frozen=True)
class PreclusterMap:
    label: Array
    """For each hit, its pre-cluster, or -1. The numbers have gaps."""
    sums: Array
    """int64, for each number: the energy-weighted sum of positions in fixed point, and the count of hits."""
    heads: Array
    """For each number, its first hit."""


def _same_bucket(hits: Array, tags: Array, i: int, j: int) -> bool:
    same_row = row_of(hits[i, THETA]) == row_of(hits[j, THETA])
    return same_row and column_of(hits[i, PHI]) == column_of(hits[j, PHI]) and tags[i, EVENT] == tags[j, EVENT]


def _apart2(hits: Array, j: int, x: float, y: float, z: float) -> float:
    jx, jy, jz = position(hits, j)
    return squared(jx - x, jy - y, jz - z)


@kernel
def _start_runs(n: int, hits: Array, tags: Array, free: Array, link: float, starts: Array) -> None:
    for i in range(first(), n, stride()):
        j, block = i - 1, i - (i & _IN_BLOCK)
        while free[i] and j >= block and not free[j] and _same_bucket(hits, tags, i, j):
            j -= 1
        x, y, z = position(hits, i)
        follows = j >= block and free[j] and _same_bucket(hits, tags, i, j)
        starts[i] = free[i] and not (follows and _apart2(hits, j, x, y, z) <= link * link)


@kernel
def _bound_runs(n: int, hits: Array, free: Array, heads: Array, link: float, ends: Array, boxes: Array) -> None:
    for run in range(first(), n, stride()):
        head = i64(heads[run])
        low_x, low_y, low_z = position(hits, head)
        high_x, high_y, high_z = position(hits, head)
        nearest = hits[head, DISTANCE]
        spread2 = 0.0
        end = head + 1
        following = i64(heads[run + 1]) if run + 1 < n else len(hits)
        for i in range(head + 1, min(following, (head | _IN_BLOCK) + 1)):
            if free[i]:
                x, y, z = position(hits, i)
                low_x, low_y, low_z = min(low_x, x), min(low_y, y), min(low_z, z)
                high_x, high_y, high_z = max(high_x, x), max(high_y, y), max(high_z, z)
                nearest = min(nearest, hits[i, DISTANCE])
                spread2 = max(spread2, chord2(hits, i, hits[head, UX], hits[head, UY], hits[head, UZ]))
                end = i + 1
        ends[run] = end
        boxes[run, _LOW], boxes[run, _LOW + 1], boxes[run, _LOW + 2] = low_x, low_y, low_z
        boxes[run, _HIGH], boxes[run, _HIGH + 1], boxes[run, _HIGH + 2] = high_x, high_y, high_z
        boxes[run, _REACH] = sqrt(spread2) + chord_of(link, nearest)


def _gap(boxes: Array, run: int, axis: int, low: float, high: float) -> float:
    return max(max(boxes[run, _LOW + axis] - high, low - boxes[run, _HIGH + axis]), 0.0)


def _runs_touch(hits: Array, free: Array, heads: Array, ends: Array, boxes: Array, a: int, b: int, link: float) -> bool:
    for i in range(i64(heads[a]), i64(ends[a])):
        x, y, z = position(hits, i)
        if (
            free[i]
            and squared(_gap(boxes, b, 0, x, x), _gap(boxes, b, 1, y, y), _gap(boxes, b, 2, z, z)) <= link * link
        ):
            for j in range(i64(heads[b]), i64(ends[b])):
                if free[j] and _apart2(hits, j, x, y, z) <= link * link:
                    return True
    return False


@kernel
def _link_runs(
    n: int,
    hits: Array,
    tags: Array,
    grid: Array,
    free: Array,
    runs_before: Array,
    heads: Array,
    ends: Array,
    boxes: Array,
    link: float,
    parent: Array,
) -> None:
    for run in range(first(), n, stride()):
        head = i64(heads[run])
        row, rows, column, columns = window_around(hits, tags, grid, head, boxes[run, _REACH])
        root = find_root(parent, run)
        for strip in range(2 * rows):
            begin, end = hits_in_strip(grid, i64(tags[head, EVENT]), row, column, columns, strip)
            for other in range(i64(runs_before[begin]), min(i64(runs_before[end]), run)):
                if parent[other] == root:
                    continue
                gap_x = _gap(boxes, other, 0, boxes[run, _LOW], boxes[run, _HIGH])
                gap_y = _gap(boxes, other, 1, boxes[run, _LOW + 1], boxes[run, _HIGH + 1])
                gap_z = _gap(boxes, other, 2, boxes[run, _LOW + 2], boxes[run, _HIGH + 2])
                if squared(gap_x, gap_y, gap_z) > link * link:
                    continue
                other_root = find_root(parent, other)
                if other_root != root and _runs_touch(hits, free, heads, ends, boxes, run, other, link):
                    unite(parent, root, other_root)
                    root = find_root(parent, root)


@kernel
def _sum_runs(
    n: int, hits: Array, free: Array, heads: Array, ends: Array, parent: Array, label: Array, sums: Array
) -> None:
    for run in range(first(), n, stride()):
        root = find_root(parent, run)
        sum_x, sum_y, sum_z, count = 0, 0, 0, 0
        for i in range(i64(heads[run]), i64(ends[run])):
            if free[i]:
                label[i] = root
                x, y, z = position(hits, i)
                weight = hits[i, ENERGY] * (FIXED_POINT / 1024)
                # Each hit is rounded by itself, since where runs are cut depends on the batch.
                sum_x, sum_y, sum_z = sum_x + i64(weight * x), sum_y + i64(weight * y), sum_z + i64(weight * z)
                count += 1
        atomic_add(sums, (root, SUM_X), u64(sum_x))
        atomic_add(sums, (root, SUM_Y), u64(sum_y))
        atomic_add(sums, (root, SUM_Z), u64(sum_z))
        atomic_add(sums, (root, N_HITS), u64(count))


@kernel
def _drop_small(n: int, sums: Array, min_hits: int, label: Array) -> None:
    for i in range(first(), n, stride()):
        if label[i] >= 0 and sums[label[i], N_HITS] < min_hits:
            label[i] = -1


def precluster(index: Index, free: Array, settings: Preclusters) -> PreclusterMap:
    """Links the hits that are `free`."""
    device, xp, hits, link = index.device, index.device.xp, index.hits, settings.distance_mm
    starts = xp.empty(len(index), np.bool_)
    _start_runs(device, len(index), hits, index.tags, free, link, starts)
    heads = device.select(starts)
    n = len(heads)
    ends, boxes, parent = xp.empty(n, np.int32), xp.empty((n, _REACH + 1)), xp.arange(n, dtype=np.int32)
    _bound_runs(device, n, hits, free, heads, link, ends, boxes)
    _link_runs(device, n, hits, index.tags, index.grid, free, device.offsets(starts), heads, ends, boxes, link, parent)
    label, sums = xp.full(len(index), -1, np.int32), xp.zeros((n, N_HITS + 1), np.int64)
    _sum_runs(device, n, hits, free, heads, ends, parent, label, sums.view(np.uint64))
    _drop_small(device, len(index), sums, settings.min_hits, label)
    return PreclusterMap(label, sums, heads)
