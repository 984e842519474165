"""The observables of section 5.6: seven of each cluster's shape, and two of its nearest track."""

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import acos, fabs, first, floor, i64, log, sqrt, stride
from garlic_gpu.detector import helix
from garlic_gpu.detector.geometry import (
    BARREL,
    CELL,
    NORMALS,
    front_face,
    nearest_face,
    part_at,
    transverse_axes,
    unit,
)
from garlic_gpu.stages import clusters as cluster
from garlic_gpu.stages.bins import NO_BIN, bin_hits
from garlic_gpu.stages.clusters import Clusters
from garlic_gpu.stages.index import DEPTH, ENERGY, LAYER, Index, position
from garlic_gpu.stages.tracks import Tracks, nearest_impact

NAMES = (
    "pointing_angle",
    "mean_depth",
    "energy_fraction_5_10",
    "mean_hit_energy",
    "rms_over_mean",
    "fractal_dimension",
    "min_transverse_rms",
    "track_distance",
    "track_angle",
)
POINTING, MEAN_DEPTH, FRACTION, MEAN_ENERGY, SPREAD, FRACTAL, MINOR_RMS, TRACK_DISTANCE, TRACK_ANGLE = range(9)
FRACTION_FROM_X0, FRACTION_TO_X0 = 5.0, 10.0
LARGE_CELL = 4.0


@kernel
def _large_cells(n: int, hits: Array, tags: Array, geometry: Array, label: Array, keys: Array) -> None:
    per_mm = 1.0 / (LARGE_CELL * geometry[CELL])
    for i in range(first(), n, stride()):
        keys[i] = NO_BIN
        if label[i] < 0:
            continue
        x, y, z = position(hits, i)
        face = nearest_face(geometry, x, y)
        nx, ny = geometry[NORMALS + 2 * face], geometry[NORMALS + 2 * face + 1]
        if part_at(geometry, x * nx + y * ny, z) == BARREL:
            x, y = y * nx - x * ny, z
        else:
            face = 32
        # The shift keeps cell centres, which often lie on round numbers, off the edges.
        square = (i64(floor(x * per_mm + 0.01)) & 1023) << 10 | (i64(floor(y * per_mm + 0.01)) & 1023)
        keys[i] = i64(label[i]) << 32 | face << 26 | i64(tags[i, LAYER]) << 20 | square


def _major_axis(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> tuple[float, float, float]:
    """The leading eigenvector of a covariance matrix, by squaring it until the others have died out."""
    for _ in range(16):
        scale = 1.0 / max(xx + yy + zz, 1e-30)
        xx, yy, zz, xy, xz, yz = xx * scale, yy * scale, zz * scale, xy * scale, xz * scale, yz * scale
        xx, yy, zz, xy, xz, yz = (
            xx * xx + xy * xy + xz * xz,
            xy * xy + yy * yy + yz * yz,
            xz * xz + yz * yz + zz * zz,
            xx * xy + xy * yy + xz * yz,
            xx * xz + xy * yz + xz * zz,
            xy * xz + yy * yz + yz * zz,
        )
    if xx >= yy and xx >= zz:
        return unit(xx, xy, xz)
    if yy >= zz:
        return unit(xy, yy, yz)
    return unit(xz, yz, zz)


def _angle(cosine: float) -> float:
    return acos(min(max(cosine, -1.0), 1.0))


@kernel
def _observe(
    n: int,
    hits: Array,
    geometry: Array,
    starts: Array,
    members: Array,
    rows: Array,
    leader: Array,
    helices: Array,
    offsets: Array,
    observed: Array,
) -> None:
    for c in range(first(), n, stride()):
        energy = rows[c, cluster.ENERGY]
        if energy == 0.0:
            continue
        ux, uy, uz = unit(rows[c, cluster.X], rows[c, cluster.Y], rows[c, cluster.Z])
        ax, ay, bx, by, bz = transverse_axes(ux, uy, uz)
        # Second moments along phi (a), theta (b) and the line from the origin (u).
        aa, bb, uu, ab, au, bu = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        depth, energy2, start = 0.0, 0.0, 1e9
        large_cells = 0
        for m in range(i64(starts[c]), i64(starts[c + 1])):
            i = i64(members[m])
            x, y, z = position(hits, i)
            x, y, z = x - rows[c, cluster.X], y - rows[c, cluster.Y], z - rows[c, cluster.Z]
            a, b, u = x * ax + y * ay, x * bx + y * by + z * bz, x * ux + y * uy + z * uz
            weight = hits[i, ENERGY]
            aa, bb, uu = aa + weight * a * a, bb + weight * b * b, uu + weight * u * u
            ab, au, bu = ab + weight * a * b, au + weight * a * u, bu + weight * b * u
            depth += weight * hits[i, DEPTH]
            energy2 += weight * weight
            start = min(start, hits[i, DEPTH])
            large_cells += i64(leader[i] == i)
        within = 0.0
        for m in range(i64(starts[c]), i64(starts[c + 1])):
            behind = hits[members[m], DEPTH] - start
            within += hits[members[m], ENERGY] if behind >= FRACTION_FROM_X0 and behind < FRACTION_TO_X0 else 0.0

        n_hits = rows[c, cluster.N_HITS]
        a, b, u = _major_axis(aa, bb, uu, ab, au, bu)
        if n_hits < 2.0:  # one hit has no axis, only rounding noise
            a, b, u = 0.0, 0.0, 0.0
        half_difference = 0.5 * (aa - bb)
        minor = 0.5 * (aa + bb) - sqrt(half_difference * half_difference + ab * ab)
        observed[c, POINTING] = _angle(fabs(u))
        observed[c, MEAN_DEPTH] = depth / energy
        observed[c, FRACTION] = within / energy
        observed[c, MEAN_ENERGY] = energy / n_hits
        observed[c, SPREAD] = sqrt(max(energy2 * n_hits / (energy * energy) - 1.0, 0.0))
        observed[c, FRACTAL] = log(n_hits / large_cells) / log(LARGE_CELL)
        observed[c, MINOR_RMS] = sqrt(max(minor, 0.0) / energy)

        front, _ = front_face(geometry, ux, uy, uz)
        t, distance = nearest_impact(helices, offsets, i64(rows[c, cluster.EVENT]), ux * front, uy * front, uz * front)
        observed[c, TRACK_DISTANCE] = distance
        if t >= 0:
            dx, dy, dz = helices[t, helix.DX], helices[t, helix.DY], helices[t, helix.DZ]
            cosine = a * (dx * ax + dy * ay) + b * (dx * bx + dy * by + dz * bz) + u * (dx * ux + dy * uy + dz * uz)
            observed[c, TRACK_ANGLE] = _angle(cosine if u >= 0.0 else -cosine)


def observe(index: Index, clusters: Clusters, tracks: Tracks) -> Array:
    """float32: a row for each cluster, a column for each of NAMES."""
    device, xp = index.device, index.device.xp
    keys = xp.empty(len(index), np.int64)
    _large_cells(device, len(index), index.hits, index.tags, index.geometry, clusters.label, keys)
    observed = xp.zeros((len(clusters), len(NAMES)), np.float32)
    shapes = clusters.starts, clusters.members, clusters.rows, bin_hits(index, keys).leader
    _observe(device, len(clusters), index.hits, index.geometry, *shapes, tracks.helices, tracks.offsets, observed)
    return observed
