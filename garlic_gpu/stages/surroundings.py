"""What a network is told about a peak: the hits about its axis, by ring and depth, and the tracks nearby.

Features are never negative, since the networks take log(1 + x) of them. They are in MIPs, X0 and Moliere radii,
so that what is learnt on one detector is a good start on another.
"""

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import f64, first, i64, sqrt, stride
from garlic_gpu.detector import helix
from garlic_gpu.detector.geometry import GEV_PER_MIP, MOLIERE, front_face, squared, transverse_axes
from garlic_gpu.detector.helix import closest_approach
from garlic_gpu.stages.axes import DX, DY, DZ, EVENT, X, Y, Z
from garlic_gpu.stages.grid import count_bits, hits_in_strip, window
from garlic_gpu.stages.index import DEPTH, ENERGY, LAYER, MIPS, PSEUDO_LAYER, UX, UY, UZ, Index, chord2
from garlic_gpu.stages.tracks import Tracks, Trails, nearest_step

TRACK_REACH_MM = 24.0
"""How far from a track a hit still knows of it."""
ON_TRACK_MM = 7.0
REACH = 2.9
"""Of the outermost ring, in Moliere radii."""
RINGS, SLICES = 6, 8
INNER_RINGS = 3

ENERGY_MAP = 0
COUNT_MAP = ENERGY_MAP + RINGS * SLICES
ASYMMETRY = COUNT_MAP + RINGS * SLICES  # for each ring: two dipole and two quadrupole sums, then their sizes
ON_TRACK = ASYMMETRY + 4 * RINGS  # the inner rings' hits on tracks, counted by slice
INNER_MIPS, START_DEPTH, MEAN_DEPTH, DEPTH_SPREAD, DRIFT, TOP_MIPS, INCIDENCE, BEHIND_GAP, FILLED, START_LAYER = range(
    ON_TRACK + SLICES, ON_TRACK + SLICES + 10
)
TRACKS = START_LAYER + 1  # TRACK_FEATURES for each of the two nearest
TRACK_FEATURES = 9
MOMENTUM_NEAR, MOMENTUM_AROUND, N_FEATURES = range(TRACKS + 2 * TRACK_FEATURES, TRACKS + 2 * TRACK_FEATURES + 3)
PLANE_MM = 50.0
"""Distances across a shower are measured this far behind the front face."""


def ring_of(radius2: float) -> int:
    """From the squared radius in Moliere radii. In ILD the edges are at 4, 8, 13, 20 and 32 mm."""
    return i64(radius2 > 0.044) + i64(radius2 > 0.18) + i64(radius2 > 0.47) + i64(radius2 > 1.1) + i64(radius2 > 2.8)


def slice_of(depth: float) -> int:
    """Edges at 1.5, 3.2, 5.2, 7.6, 10.3, 13.4 and 16.9 X0."""
    return min(i64(10.0 * depth / (depth + 16.0) * (1.0 + 0.011 * depth) * 1.15), SLICES - 1)


def moliere_scale(geometry: Array, axes: Array, a: int) -> float:
    """Moliere radii per unit of chord, about an axis from the origin."""
    return (sqrt(squared(axes[a, X], axes[a, Y], axes[a, Z])) + PLANE_MM) / geometry[MOLIERE]


@kernel
def _survey_hits(
    n: int, hits: Array, tags: Array, grid: Array, geometry: Array, nearest: Array, axes: Array, features: Array
) -> None:
    per_mip = 1.0 / geometry[GEV_PER_MIP]
    for a in range(first(), n, stride()):
        ux, uy, uz = axes[a, DX], axes[a, DY], axes[a, DZ]
        ax, ay, bx, by, bz = transverse_axes(ux, uy, uz)
        scale = moliere_scale(geometry, axes, a)
        row, rows, column, columns = window(grid, i64(axes[a, EVENT]), ux, uy, uz, REACH / scale)
        inner, depth, depth2, top, behind, start = 1e-6, 0.0, 0.0, 0.0, 0.0, 30.0
        sum_a, sum_b, depth_a, depth_b = 0.0, 0.0, 0.0, 0.0
        filled = 0
        for strip in range(2 * rows):
            begin, end = hits_in_strip(grid, i64(axes[a, EVENT]), row, column, columns, strip)
            for i in range(begin, end):
                radius2 = chord2(hits, i, ux, uy, uz) * scale * scale
                if radius2 > REACH * REACH:
                    continue
                ring = ring_of(radius2)
                place = ring * SLICES + slice_of(hits[i, DEPTH])
                mips = hits[i, ENERGY] * per_mip
                features[a, ENERGY_MAP + place] += mips
                features[a, COUNT_MAP + place] += 1.0
                da = (hits[i, UX] * ax + hits[i, UY] * ay) * scale
                db = (hits[i, UX] * bx + hits[i, UY] * by + hits[i, UZ] * bz) * scale
                features[a, ASYMMETRY + 4 * ring] += mips * da
                features[a, ASYMMETRY + 4 * ring + 1] += mips * db
                features[a, ASYMMETRY + 4 * ring + 2] += mips * (da * da - db * db)
                features[a, ASYMMETRY + 4 * ring + 3] += mips * 2.0 * da * db
                if ring < INNER_RINGS:
                    x0 = hits[i, DEPTH]
                    inner, depth, depth2 = inner + mips, depth + mips * x0, depth2 + mips * x0 * x0
                    sum_a, sum_b = sum_a + mips * da, sum_b + mips * db
                    depth_a, depth_b = depth_a + mips * da * x0, depth_b + mips * db * x0
                    top = max(top, hits[i, MIPS])
                    behind += mips if tags[i, PSEUDO_LAYER] > tags[i, LAYER] else 0.0
                    filled |= i64(ring < 2) << i64(tags[i, PSEUDO_LAYER])
                    start = min(start, x0 if ring < 2 and hits[i, MIPS] > 1.5 else 30.0)
                    if nearest[i] != 0:
                        _step, away = nearest_step(nearest, i, TRACK_REACH_MM)
                        features[a, ON_TRACK + slice_of(x0)] += f64(away < ON_TRACK_MM)

        for ring in range(RINGS):
            total = 1.0
            for piece in range(SLICES):
                total += features[a, ENERGY_MAP + ring * SLICES + piece]
            place = ASYMMETRY + 4 * ring
            da, db = f64(features[a, place]), f64(features[a, place + 1])
            qa, qb = f64(features[a, place + 2]), f64(features[a, place + 3])
            features[a, place] = 10.0 * sqrt(da * da + db * db) / total
            features[a, place + 1] = 10.0 * sqrt(qa * qa + qb * qb) / total
            features[a, place + 2] = total
            # Oblique incidence stretches a shower along theta.
            features[a, place + 3] = 10.0 * max(-qa, 0.0) / total
        mean = depth / inner
        variance = max(depth2 / inner - mean * mean, 0.0)
        drift = sqrt(squared(depth_a - mean * sum_a, depth_b - mean * sum_b, 0.0)) / (inner * (variance + 0.5))
        _, incidence = front_face(geometry, ux, uy, uz)
        features[a, INNER_MIPS] = inner
        features[a, START_DEPTH] = start
        features[a, MEAN_DEPTH] = mean
        features[a, DEPTH_SPREAD] = sqrt(variance)
        features[a, DRIFT] = 100.0 * drift
        features[a, TOP_MIPS] = top
        features[a, INCIDENCE] = incidence
        features[a, BEHIND_GAP] = behind / inner
        features[a, FILLED] = count_bits(filled & (filled >> 1))
        features[a, START_LAYER] = count_bits(filled & 15)


def _describe_track(helices: Array, tubes: Array, t: int, axes: Array, a: int, features: Array, place: int) -> None:
    ux, uy, uz = axes[a, DX], axes[a, DY], axes[a, DZ]
    to_impact = squared(
        helices[t, helix.X] - axes[a, X], helices[t, helix.Y] - axes[a, Y], helices[t, helix.Z] - axes[a, Z]
    )
    features[a, place] = 300.0 / (sqrt(to_impact) + 3.0)
    for k in range(2):
        # Tungsten and its gaps make about 10 mm per X0 in all these detectors.
        depth = 10.0 * f64(features[a, START_DEPTH + k])
        away, _ = closest_approach(
            helices, t, axes[a, X] + depth * ux, axes[a, Y] + depth * uy, axes[a, Z] + depth * uz
        )
        features[a, place + 1 + k] = 300.0 / (away + 3.0)
    momentum = min(helices[t, helix.MOMENTUM], 500.0)
    features[a, place + 3] = 10.0 * momentum
    features[a, place + 4] = 10.0 * sqrt(
        squared(helices[t, helix.DX] - ux, helices[t, helix.DY] - uy, helices[t, helix.DZ] - uz)
    )
    features[a, place + 5] = tubes[t, 0, 0] + tubes[t, 1, 0]
    features[a, place + 6] = 100.0 * (tubes[t, 0, 1] + tubes[t, 1, 1])
    count, energy = 0.0, 0.0
    for step in range(tubes.shape[1]):
        count, energy = count + min(tubes[t, step, 0], 1.0), energy + tubes[t, step, 1]
    features[a, place + 7] = count
    features[a, place + 8] = 10.0 * energy / (momentum + 0.1)


@kernel
def _survey_tracks(n: int, helices: Array, offsets: Array, tubes: Array, axes: Array, features: Array) -> None:
    for a in range(first(), n, stride()):
        event = i64(axes[a, EVENT])
        ux, uy, uz = axes[a, DX], axes[a, DY], axes[a, DZ]
        depth = 10.0 * f64(features[a, START_DEPTH])
        best, second = -1, -1
        least, second_least = 300.0**2, 300.0**2
        near, around = 0.0, 0.0
        for t in range(offsets[event], offsets[event + 1]):
            x, y, z = (
                axes[a, X] - helices[t, helix.X],
                axes[a, Y] - helices[t, helix.Y],
                axes[a, Z] - helices[t, helix.Z],
            )
            if squared(x, y, z) > 600.0**2 or helices[t, helix.REACHES] == 0.0:
                continue
            # Ranked by how closely the track's line passes the shower's start.
            x, y, z = x + depth * ux, y + depth * uy, z + depth * uz
            along = min(max(x * helices[t, helix.DX] + y * helices[t, helix.DY] + z * helices[t, helix.DZ], 0.0), 300.0)
            away2 = squared(
                x - along * helices[t, helix.DX], y - along * helices[t, helix.DY], z - along * helices[t, helix.DZ]
            )
            momentum = min(helices[t, helix.MOMENTUM], 500.0)
            near += momentum / (1.0 + away2 / 30.0**2)
            around += momentum / (1.0 + away2 / 150.0**2)
            if away2 < least:
                second, second_least = best, least
                best, least = i64(t), away2
            elif away2 < second_least:
                second, second_least = i64(t), away2
        for k in range(2):
            if (second if k == 1 else best) >= 0:
                _describe_track(
                    helices, tubes, second if k == 1 else best, axes, a, features, TRACKS + k * TRACK_FEATURES
                )
        features[a, MOMENTUM_NEAR] = 10.0 * near
        features[a, MOMENTUM_AROUND] = 10.0 * around


def survey(index: Index, axes: Array, tracks: Tracks, trails: Trails) -> Array:
    """float32: a row of N_FEATURES for each axis."""
    device, n = index.device, len(axes)
    features = device.xp.zeros((n, N_FEATURES), np.float32)
    _survey_hits(device, n, index.hits, index.tags, index.grid, index.geometry, trails.nearest, axes, features)
    _survey_tracks(device, n, tracks.helices, tracks.offsets, trails.tubes, axes, features)
    return features
