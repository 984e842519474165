"""Tracks at the front face, and the hits along their paths: the charged hit veto (section 5.3)."""

from dataclasses import dataclass
from math import ceil, pi

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import atomic_max, fabs, first, i64, sqrt, square, stride, u64
from garlic_gpu.config import TrackVeto
from garlic_gpu.detector import helix
from garlic_gpu.detector.geometry import THICKNESS, apothem, layers_near, pack_geometry, squared, unit
from garlic_gpu.detector.helix import advance
from garlic_gpu.stages.batch import Batch, run_holding
from garlic_gpu.stages.grid import bucket_at, chord_of, hits_in_layers, window
from garlic_gpu.stages.index import ENERGY, Index, position

STEP_MM = 20.0
PATH_THICKNESSES = 2.0
TUBE_MM = 8.0
FAR_MM = 1000.0
_CLOSENESS = 1 << 30


@dataclass(frozen=True)
class Tracks:
    helices: Array
    """Starting at the front face."""
    offsets: Array
    """By event."""


@dataclass(frozen=True)
class Trails:
    """What lies along the tracks, whose paths are chords of STEP_MM."""

    nearest: Array
    """For each hit, 0 if no track is within reach; else see `nearest_step`."""
    tubes: Array
    """For each track and step, the hits within TUBE_MM: their number and their energy."""


def project_tracks(index: Index, batch: Batch) -> Tracks:
    device = index.device
    helices = helix.extrapolate(device, index.geometry, device.upload(batch.outer_states))
    return Tracks(helices, device.upload(batch.track_offsets))


def nearest_impact(helices: Array, offsets: Array, event: int, x: float, y: float, z: float) -> tuple[int, float]:
    """The track that meets the front face nearest to a point, and how far off; -1 and FAR_MM if none is nearer."""
    nearest = -1
    least = FAR_MM * FAR_MM
    for t in range(offsets[event], offsets[event + 1]):
        distance2 = squared(helices[t, helix.X] - x, helices[t, helix.Y] - y, helices[t, helix.Z] - z)
        if distance2 < least and helices[t, helix.REACHES] > 0.0:
            nearest = t
            least = distance2
    return nearest, sqrt(least)


def nearest_step(nearest: Array, i: int, reach: float) -> tuple[int, float]:
    """For a hit within reach of a track: the step, counted over all tracks, and the distance."""
    word = i64(nearest[i])
    return word & 0xFFFFFFFF, reach * sqrt(max(1.0 - ((word >> 32) - 1) / _CLOSENESS, 0.0))


@kernel
def _follow(
    n: int,
    hits: Array,
    grid: Array,
    geometry: Array,
    helices: Array,
    offsets: Array,
    reach: float,
    nearest: Array,
    tubes: Array,
) -> None:
    for step in range(first(), n, stride()):
        track = step // tubes.shape[1]
        path = (step - track * tubes.shape[1]) * STEP_MM
        turned = fabs(helices[track, helix.OMEGA]) * path * sqrt(1.0 - square(helices[track, helix.DZ]))
        if helices[track, helix.REACHES] == 0.0 or turned > pi:
            continue
        ax, ay, az, _, _ = advance(helices, track, path)
        bx, by, bz, _, _ = advance(helices, track, path + STEP_MM)
        x = 0.5 * (ax + bx)
        y = 0.5 * (ay + by)
        z = 0.5 * (az + bz)
        ball = reach + 0.5 * STEP_MM
        lowest, highest = layers_near(geometry, apothem(geometry, x, y), z, ball)
        if lowest > highest:
            continue
        event = run_holding(offsets, track)
        ux, uy, uz = unit(x, y, z)
        row, rows, column, columns = window(grid, event, ux, uy, uz, chord_of(ball, sqrt(squared(x, y, z))))
        per_length2 = 1.0 / squared(bx - ax, by - ay, bz - az)
        count = 0.0
        energy = 0.0
        for r in range(row, row + rows):
            for c in range(column, column + columns):
                begin, end = hits_in_layers(grid, bucket_at(grid, event, r, c), lowest, highest)
                for i in range(begin, end):
                    x, y, z = position(hits, i)
                    along = ((x - ax) * (bx - ax) + (y - ay) * (by - ay) + (z - az) * (bz - az)) * per_length2
                    share = min(max(along, 0.0), 1.0)
                    away2 = squared(x - ax - share * (bx - ax), y - ay - share * (by - ay), z - az - share * (bz - az))
                    if away2 < reach * reach:
                        closeness = 1 + i64((1.0 - away2 / (reach * reach)) * _CLOSENESS)
                        atomic_max(nearest, i, u64(closeness << 32 | step))
                        if share == along and away2 < TUBE_MM * TUBE_MM:
                            count += 1.0
                            energy += hits[i, ENERGY]
        tubes[track, step - track * tubes.shape[1], 0] = count
        tubes[track, step - track * tubes.shape[1], 1] = energy


def follow_tracks(index: Index, tracks: Tracks, reach_mm: float) -> Trails:
    device = index.device
    n_steps = ceil(PATH_THICKNESSES * pack_geometry(index.detector)[THICKNESS] / STEP_MM)
    trails = Trails(device.xp.zeros(len(index), np.uint64), device.xp.zeros((len(tracks.helices), n_steps, 2)))
    helices = tracks.helices, tracks.offsets
    n = len(tracks.helices) * n_steps
    _follow(device, n, index.hits, index.grid, index.geometry, *helices, reach_mm, trails.nearest, trails.tubes)
    return trails


def veto_track_hits(index: Index, tracks: Tracks, settings: TrackVeto) -> Array:
    """Whether each hit is closer to a track than the veto's distance."""
    return follow_tracks(index, tracks, settings.distance_mm).nearest != 0
