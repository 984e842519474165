"""Links between each candidate and the hits that could be its own, with what a network needs to weigh them."""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import f64, fabs, first, i64, log, sqrt, square, stride
from garlic_gpu.detector import helix
from garlic_gpu.detector.geometry import GEV_PER_MIP, transverse_axes
from garlic_gpu.stages import surroundings as peak
from garlic_gpu.stages.axes import DX, DY, DZ, EVENT
from garlic_gpu.stages.bins import COUNT, FIXED_POINT, WEIGHT
from garlic_gpu.stages.grid import hits_in_strip, window
from garlic_gpu.stages.index import DEPTH, ENERGY, LAYER, MIPS, PSEUDO_LAYER, UX, UY, UZ, Index, chord2
from garlic_gpu.stages.peaks import Peaks
from garlic_gpu.stages.surroundings import TRACK_REACH_MM, moliere_scale, ring_of, slice_of
from garlic_gpu.stages.tracks import Tracks, Trails, nearest_step

N_FEATURES = 24
RADIUS = 0  # the feature that holds ten times the distance from the axis, in Moliere radii
SECTORS, BANDS, STAGES = 8, 3, 3


@dataclass(frozen=True)
class Candidates:
    """The peaks that may be photons."""

    peak: Array
    axes: Array
    surroundings: Array
    score: Array
    energy: Array
    """A first estimate, for a peak that is a photon."""

    def __len__(self) -> int:
        return len(self.axes)


@dataclass(frozen=True)
class Links:
    starts: Array
    """By candidate."""
    hit: Array
    candidate: Array
    features: Array


def _reach(surroundings: Array, energies: Array, c: int) -> float:
    """In Moliere radii: about 96% of the energy. Showers spread further in the gap behind the barrel."""
    return (1.5 + 0.5 * log(1.0 + min(energies[c], 200.0) / 0.3)) * (1.0 + 0.7 * surroundings[c, peak.BEHIND_GAP])


def _patch(hits: Array, i: int, axes: Array, c: int, ax: float, ay: float, radius2: float) -> int:
    """Which band, stage of the shower and sector about the axis a hit lies in. (ax, ay) points along phi."""
    a = hits[i, UX] * ax + hits[i, UY] * ay
    b = (hits[i, UX] * ay - hits[i, UY] * ax) * axes[c, DZ] + hits[i, UZ] * (axes[c, DY] * ax - axes[c, DX] * ay)
    band = i64(radius2 > 0.3) + i64(radius2 > 1.8)
    stage = i64(hits[i, DEPTH] > 6.0) + i64(hits[i, DEPTH] > 14.0)
    return (band * STAGES + stage) * SECTORS + 4 * i64(a > 0.0) + 2 * i64(b > 0.0) + i64(fabs(a) > fabs(b))


@kernel
def _count(
    n: int,
    hits: Array,
    grid: Array,
    geometry: Array,
    axes: Array,
    surroundings: Array,
    energies: Array,
    counts: Array,
    patches: Array,
) -> None:
    per_mip = 1.0 / geometry[GEV_PER_MIP]
    for c in range(first(), n, stride()):
        ux, uy, uz = axes[c, DX], axes[c, DY], axes[c, DZ]
        ax, ay, _, _, _ = transverse_axes(ux, uy, uz)
        scale = moliere_scale(geometry, axes, c)
        chord = _reach(surroundings, energies, c) / scale
        row, rows, column, columns = window(grid, i64(axes[c, EVENT]), ux, uy, uz, chord)
        count = 0
        for strip in range(2 * rows):
            begin, end = hits_in_strip(grid, i64(axes[c, EVENT]), row, column, columns, strip)
            for i in range(begin, end):
                apart2 = chord2(hits, i, ux, uy, uz)
                if apart2 < chord * chord:
                    count += 1
                    patches[c, _patch(hits, i, axes, c, ax, ay, apart2 * scale * scale)] += hits[i, ENERGY] * per_mip
        counts[c] = count


@kernel
def _list(
    n: int,
    hits: Array,
    grid: Array,
    geometry: Array,
    axes: Array,
    surroundings: Array,
    energies: Array,
    starts: Array,
    hit: Array,
    candidate: Array,
) -> None:
    for c in range(first(), n, stride()):
        ux, uy, uz = axes[c, DX], axes[c, DY], axes[c, DZ]
        chord = _reach(surroundings, energies, c) / moliere_scale(geometry, axes, c)
        row, rows, column, columns = window(grid, i64(axes[c, EVENT]), ux, uy, uz, chord)
        link = i64(starts[c])
        for strip in range(2 * rows):
            begin, end = hits_in_strip(grid, i64(axes[c, EVENT]), row, column, columns, strip)
            for i in range(begin, end):
                if chord2(hits, i, ux, uy, uz) < chord * chord and link < starts[c + 1]:
                    hit[link] = i
                    candidate[link] = c
                    link += 1


@kernel
def _describe_shower(
    n: int,
    hits: Array,
    tags: Array,
    geometry: Array,
    axes: Array,
    surroundings: Array,
    energies: Array,
    patches: Array,
    hit: Array,
    candidate: Array,
    features: Array,
) -> None:
    for link in range(first(), n, stride()):
        i, c = i64(hit[link]), i64(candidate[link])
        ax, ay, _, _, _ = transverse_axes(axes[c, DX], axes[c, DY], axes[c, DZ])
        radius2 = chord2(hits, i, axes[c, DX], axes[c, DY], axes[c, DZ]) * square(moliere_scale(geometry, axes, c))
        depth = hits[i, DEPTH]
        patch = _patch(hits, i, axes, c, ax, ay, radius2)
        place = ring_of(radius2) * peak.SLICES + slice_of(depth)
        features[link, RADIUS] = 10.0 * sqrt(radius2)
        features[link, 1] = 0.1 * depth
        features[link, 2] = max(depth - surroundings[c, peak.START_DEPTH] + 2.0, 0.0)
        features[link, 3] = 0.2 * surroundings[c, peak.MEAN_DEPTH]
        features[link, 4] = hits[i, MIPS]
        features[link, 5] = 10.0 * energies[c]
        features[link, 6] = surroundings[c, peak.INNER_MIPS]
        features[link, 7] = surroundings[c, peak.INCIDENCE]
        features[link, 8] = f64(tags[i, PSEUDO_LAYER] > tags[i, LAYER])
        features[link, 9] = surroundings[c, peak.ENERGY_MAP + slice_of(depth)]
        features[link, 10] = surroundings[c, peak.ENERGY_MAP + place]
        features[link, 11] = surroundings[c, peak.COUNT_MAP + place]
        # A photon's halo is the same all round: this sector, the opposite one, and one at a right angle.
        features[link, 12] = patches[c, patch]
        features[link, 13] = patches[c, patch ^ 6]
        features[link, 14] = min(patches[c, patch ^ 3], patches[c, patch ^ 5])
        features[link, 15] = surroundings[c, peak.MOMENTUM_AROUND]


@kernel
def _describe_hit(
    n: int,
    geometry: Array,
    tower: Array,
    tower_sums: Array,
    helices: Array,
    nearest: Array,
    tubes: Array,
    hit: Array,
    features: Array,
) -> None:
    per_mip = 1.0 / geometry[GEV_PER_MIP]
    steps = tubes.shape[1]
    for link in range(first(), n, stride()):
        i = i64(hit[link])
        features[link, 16] = tower_sums[tower[i], WEIGHT] * (per_mip / FIXED_POINT)
        features[link, 17] = tower_sums[tower[i], COUNT]
        for k in range(18, N_FEATURES):
            features[link, k] = 0.0
        if nearest[i] != 0:
            step, away = nearest_step(nearest, i, TRACK_REACH_MM)
            t = i64((step + 0.5) / steps)
            step -= t * steps
            features[link, 18] = 2.0 * (TRACK_REACH_MM + 2.0) / (away + 2.0) - 2.0
            features[link, 19] = 10.0 * min(helices[t, helix.MOMENTUM], 500.0)
            features[link, 20] = tubes[t, step, 0]
            features[link, 21] = tubes[t, step, 1] * per_mip
            features[link, 22] = tubes[t, max(step - 1, 0), 1] * per_mip
            features[link, 23] = tubes[t, min(step + 1, steps - 1), 1] * per_mip


def link_hits(index: Index, candidates: Candidates, peaks: Peaks, tracks: Tracks, trails: Trails) -> Links:
    device, xp, n = index.device, index.device.xp, len(candidates)
    lookup = index.hits, index.grid, index.geometry
    showers = candidates.axes, candidates.surroundings, candidates.energy
    counts, patches = xp.empty(n, np.int32), xp.zeros((n, BANDS * STAGES * SECTORS))
    _count(device, n, *lookup, *showers, counts, patches)
    starts = device.offsets(counts)
    n_links = device.total(starts)
    hit, candidate = xp.zeros(n_links, np.int32), xp.zeros(n_links, np.int32)
    _list(device, n, *lookup, *showers, starts, hit, candidate)
    features = xp.empty((n_links, N_FEATURES), np.float32)
    _describe_shower(
        device, n_links, index.hits, index.tags, index.geometry, *showers, patches, hit, candidate, features
    )
    along_tracks = tracks.helices, trails.nearest, trails.tubes
    _describe_hit(device, n_links, index.geometry, peaks.tower, peaks.tower_sums, *along_tracks, hit, features)
    return Links(starts, hit, candidate, features)
