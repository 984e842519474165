"""Neighbour queries: which hits lie near a direction from the origin, in all layers or in some.

The sphere is cut into buckets in theta and phi. An event folds them onto a tile with about one bucket per hit,
as a torus, so a window meets each bucket once, and callers must still test each hit's distance. Hits are sorted
by event, bucket and surface layer, so any run of layers, and any run of buckets in a row, is a run of hits.

The grid is one int64 array. It starts with TILE numbers for each event; then each bucket has a mask of its
layers and the place of its first cell; then each cell, a layer of a bucket that has hits, has its first hit.
"""

from math import pi

from garlic_gpu.compute import Array
from garlic_gpu.compute.intrinsics import fabs, i64, sqrt, u64

FIRST_BUCKET, WIDTH, HEIGHT, FIRST_HIT, N_HITS = range(5)
TILE = 5
COLUMNS = 512
ROWS = 256
COLUMNS_PER_RAD = COLUMNS / (2 * pi)
ROWS_PER_RAD = ROWS / pi
ANGLE_ERROR = 2e-5  # twice what `rough_atan2` may be off


def rough_atan2(y: float, x: float) -> float:
    """A minimax polynomial: five times faster than the library's, and the same on both devices."""
    ratio = min(fabs(x), fabs(y)) / max(max(fabs(x), fabs(y)), 1e-300)
    r2 = ratio * ratio
    angle = 0.19354346 + r2 * (-0.11643287 + r2 * (0.05265332 - 0.0117212 * r2))
    angle = ratio * (0.99997726 + r2 * (-0.33262347 + r2 * angle))
    angle = 0.5 * pi - angle if fabs(y) > fabs(x) else angle
    angle = pi - angle if x < 0.0 else angle
    return -angle if y < 0.0 else angle


def count_bits(mask: int) -> int:
    mask = mask - ((mask >> 1) & 0x5555555555555555)
    mask = (mask & 0x3333333333333333) + ((mask >> 2) & 0x3333333333333333)
    return i64(u64((mask + (mask >> 4)) & 0x0F0F0F0F0F0F0F0F) * u64(0x0101010101010101) >> u64(56))


def layers_below(layer: int) -> int:
    return i64((u64(1) << u64(layer)) - u64(1))


def row_of(theta: float) -> int:
    # Shifted by whole turns, since casts round toward zero.
    return i64(theta * ROWS_PER_RAD + 2 * ROWS)


def column_of(phi: float) -> int:
    return i64(phi * COLUMNS_PER_RAD + 2 * COLUMNS)


def bucket_at(grid: Array, event: int, row: int, column: int) -> int:
    """The bucket's place in the grid."""
    width = grid[TILE * event + WIDTH]
    folded = (row & (grid[TILE * event + HEIGHT] - 1)) * width + (column & (width - 1))
    return grid[TILE * event + FIRST_BUCKET] + 2 * folded


def window_at(grid: Array, event: int, theta: float, phi: float, sine: float, chord: float) -> tuple[int, ...]:
    """First row, rows, first column and columns that hold all unit vectors within `chord` of one."""
    angle = min(chord * (1.0 + chord * chord), pi) + ANGLE_ERROR
    spread = angle / (sine - angle) + ANGLE_ERROR if sine > 2.0 * angle else pi
    row = row_of(theta - angle)
    column = column_of(phi - spread)
    rows = min(row_of(theta + angle) - row + 1, grid[TILE * event + HEIGHT])
    return row, rows, column, min(column_of(phi + spread) - column + 1, grid[TILE * event + WIDTH])


def window(grid: Array, event: int, ux: float, uy: float, uz: float, chord: float) -> tuple[int, ...]:
    sine = sqrt(ux * ux + uy * uy)
    return window_at(grid, event, rough_atan2(sine, uz), rough_atan2(uy, ux), sine, chord)


def chord_of(radius: float, distance: float) -> float:
    """At least the chord that a ball of this radius spans on the unit sphere, seen from this distance."""
    return radius / (distance - radius) if distance > 2.0 * radius else 2.0


def hits_in_layers(grid: Array, bucket: int, lowest: int, highest: int) -> tuple[int, int]:
    before = count_bits(grid[bucket] & layers_below(lowest))
    through = count_bits(grid[bucket] & layers_below(highest + 1))
    return grid[grid[bucket + 1] + before], grid[grid[bucket + 1] + through]


def hits_in_strip(grid: Array, event: int, row: int, column: int, columns: int, strip: int) -> tuple[int, int]:
    """All layers of a window's strips, `range(2 * rows)`: each row up to the tile's edge, then past it."""
    before_edge = min(columns, grid[TILE * event + WIDTH] - (column & (grid[TILE * event + WIDTH] - 1)))
    past_edge = strip & 1
    bucket = bucket_at(grid, event, row + (strip >> 1), column * (1 - past_edge))
    length = columns - before_edge if past_edge == 1 else before_edge
    return grid[grid[bucket + 1]], grid[grid[bucket + 2 * length + 1]]
