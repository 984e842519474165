"""Iterative clustering (section 5.5, step 3): each round, the hits added last claim their neighbours."""

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import first, i64, stride
from garlic_gpu.config import Growth
from garlic_gpu.detector.geometry import LAST_PSEUDO_LAYER
from garlic_gpu.stages.axes import along_and_across2
from garlic_gpu.stages.claims import Claims, claim, claimant, is_open, settle
from garlic_gpu.stages.grid import bucket_at, hits_in_layers
from garlic_gpu.stages.index import DISTANCE, EVENT, LAYER, UX, UY, UZ, Index, chord2, position, window_around

ANY_RADIUS = 1e9


@kernel
def _grow(
    n: int,
    hits: Array,
    tags: Array,
    grid: Array,
    axes: Array,
    turn: int,
    reach: float,
    layers: int,
    radius: float,
    words: Array,
    queue: Array,
    counts: Array,
) -> None:
    # The round's extent is read here, not on the host, which would have to wait for it.
    frontier = 0
    for earlier in range(turn - 1):
        frontier += counts[earlier]
    queued = min(frontier + counts[turn - 1], n)
    for place in range(frontier + first(), queued, stride()):
        i = i64(queue[place])
        cluster = claimant(words, i)
        event, ux, uy, uz = i64(tags[i, EVENT]), hits[i, UX], hits[i, UY], hits[i, UZ]
        chord = reach / hits[i, DISTANCE]
        lowest = max(tags[i, LAYER] - layers, 0)
        highest = min(tags[i, LAYER] + layers, LAST_PSEUDO_LAYER)
        row, rows, column, columns = window_around(hits, tags, grid, i, chord)
        for r in range(row, row + rows):
            for c in range(column, column + columns):
                begin, end = hits_in_layers(grid, bucket_at(grid, event, r, c), lowest, highest)
                for j in range(begin, end):
                    apart2 = chord2(hits, j, ux, uy, uz)
                    if (apart2 if is_open(words, j, turn) else 4.0) <= chord * chord:
                        x, y, z = position(hits, j)
                        _, across2 = along_and_across2(axes, cluster, x, y, z)
                        if across2 <= radius * radius:
                            claim(words, queue, counts, queued, j, turn, apart2 / (chord * chord), cluster)


def grow(index: Index, axes: Array, cores: Claims, settings: Growth, radius_mm: float = ANY_RADIUS) -> Array:
    """Each hit's cluster, or -1. Clusters grow together, within `radius_mm` of their axes."""
    limits = settings.distance_cells * index.detector.cell_size, settings.layers, radius_mm
    outputs = cores.words, cores.queue, cores.counts
    for turn in range(1, settings.iterations + 1):
        _grow(index.device, len(index), index.hits, index.tags, index.grid, axes, turn, *limits, *outputs)
    return settle(index.device, cores)
