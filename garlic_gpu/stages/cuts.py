"""The cuts that end iterative clustering (section 5.5, step 3): too soft, or centred on a track."""

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import first, i64, stride
from garlic_gpu.config import ClusterCuts
from garlic_gpu.detector import helix
from garlic_gpu.detector.geometry import THICKNESS, squared
from garlic_gpu.detector.helix import closest_approach
from garlic_gpu.stages.clusters import ENERGY, EVENT, Clusters, X, Y, Z
from garlic_gpu.stages.index import Index
from garlic_gpu.stages.tracks import PATH_THICKNESSES, Tracks


@kernel
def _cut(
    n: int, rows: Array, geometry: Array, helices: Array, offsets: Array, min_energy: float, clear: float, kept: Array
) -> None:
    reach = PATH_THICKNESSES * geometry[THICKNESS]
    for c in range(first(), n, stride()):
        x, y, z = rows[c, X], rows[c, Y], rows[c, Z]
        passes = rows[c, ENERGY] >= min_energy and rows[c, ENERGY] > 0.0
        for t in range(offsets[i64(rows[c, EVENT])], offsets[i64(rows[c, EVENT]) + 1]):
            to_impact2 = squared(helices[t, helix.X] - x, helices[t, helix.Y] - y, helices[t, helix.Z] - z)
            if passes and helices[t, helix.REACHES] > 0.0 and to_impact2 < reach * reach:
                distance, _ = closest_approach(helices, t, x, y, z)
                passes = distance >= clear
        kept[c] = passes


def passes_cuts(index: Index, clusters: Clusters, tracks: Tracks, settings: ClusterCuts) -> Array:
    kept = index.device.xp.empty(len(clusters), np.bool_)
    cuts = settings.min_energy_gev, settings.track_distance_cells * index.detector.cell_size
    _cut(index.device, len(clusters), clusters.rows, index.geometry, tracks.helices, tracks.offsets, *cuts, kept)
    return kept
