"""Photon conversions: tracks of opposite charge that touch, in parallel, and point away from the origin."""

import numpy as np

from garlic_gpu.compute import Array, Device, kernel
from garlic_gpu.compute.intrinsics import atan2, fabs, first, i64, sqrt, stride
from garlic_gpu.config import Conversions
from garlic_gpu.detector.geometry import RADIUS, squared, unit
from garlic_gpu.detector.helix import DX, DY, DZ, MOMENTUM, OMEGA, X, Y, advance
from garlic_gpu.stages.batch import run_holding
from garlic_gpu.stages.partners import mutual

COLUMNS = ("px", "py", "pz", "energy", "vertex.x", "vertex.y", "vertex.z")
MAX_PATH_MM = 600.0
"""From the vertex to a track's first hit."""
VERTEX_ERROR_MM = 20.0
"""How far behind a first hit the vertex may seem to lie: that of two nearly parallel tracks is vague."""
MAX_MASS_GEV = 0.05


@kernel
def _find_circles(n: int, helices: Array, circles: Array) -> None:
    """Each track's centre, its signed radius, and how closely it passes the beam."""
    for t in range(first(), n, stride()):
        radius = 1.0 / helices[t, OMEGA]
        across = sqrt(helices[t, DX] * helices[t, DX] + helices[t, DY] * helices[t, DY])
        circles[t, 0] = helices[t, X] + radius * helices[t, DY] / across
        circles[t, 1] = helices[t, Y] - radius * helices[t, DX] / across
        circles[t, 2] = radius
        circles[t, 3] = fabs(sqrt(squared(circles[t, 0], circles[t, 1], 0.0)) - fabs(radius))


def _path_to(helices: Array, circles: Array, t: int, toward_x: float, toward_y: float) -> float:
    """The shorter way, forward or back, to where the circle faces this direction."""
    x, y = helices[t, X] - circles[t, 0], helices[t, Y] - circles[t, 1]
    turn = atan2(x * toward_y - y * toward_x, x * toward_x + y * toward_y)
    return -turn * circles[t, 2] / sqrt(helices[t, DX] * helices[t, DX] + helices[t, DY] * helices[t, DY])


@kernel
def _find_partners(
    n: int, geometry: Array, helices: Array, circles: Array, offsets: Array, cuts: Array, partner: Array, rows: Array
) -> None:
    min_radius, max_gap, max_z_gap, max_angle = cuts[0], cuts[1], cuts[2], cuts[3]
    for t in range(first(), n, stride()):
        event = run_holding(offsets, t)
        partner[t] = -1
        least = 1e30
        for other in range(i64(offsets[event]), i64(offsets[event + 1])):
            if circles[t, 2] * circles[other, 2] > 0.0 or fabs(helices[t, DZ] - helices[other, DZ]) > max_angle:
                continue
            x, y = circles[other, 0] - circles[t, 0], circles[other, 1] - circles[t, 1]
            gap = sqrt(x * x + y * y) - fabs(circles[t, 2]) - fabs(circles[other, 2])
            if fabs(gap) > max_gap or max(circles[t, 3], circles[other, 3]) < cuts[4]:
                continue
            path, other_path = _path_to(helices, circles, t, x, y), _path_to(helices, circles, other, -x, -y)
            ax, ay, az, adx, ady = advance(helices, t, path)
            bx, by, bz, bdx, bdy = advance(helices, other, other_path)
            x, y, z = 0.5 * (ax + bx), 0.5 * (ay + by), 0.5 * (az + bz)
            p, q = helices[t, MOMENTUM], helices[other, MOMENTUM]
            ux, uy, uz = unit(p * adx + q * bdx, p * ady + q * bdy, p * helices[t, DZ] + q * helices[other, DZ])
            vx, vy, vz = unit(x, y, z)
            opening = sqrt(squared(adx - bdx, ady - bdy, helices[t, DZ] - helices[other, DZ]))
            pointing = sqrt(squared(ux - vx, uy - vy, uz - vz))
            radius = sqrt(x * x + y * y)
            placed = radius >= min_radius and radius < geometry[RADIUS] and min(path, other_path) > -MAX_PATH_MM
            placed = placed and max(path, other_path) < VERTEX_ERROR_MM
            light = opening < max_angle and opening * sqrt(p * q) < MAX_MASS_GEV
            misfit = squared(gap / max_gap, (az - bz) / max_z_gap, opening / max_angle)
            if placed and light and pointing < max_angle and fabs(az - bz) <= max_z_gap and misfit < least:
                least = misfit
                partner[t] = other
                rows[t, 0], rows[t, 1], rows[t, 2], rows[t, 3] = (p + q) * ux, (p + q) * uy, (p + q) * uz, p + q
                rows[t, 4], rows[t, 5], rows[t, 6] = x, y, z


def find_conversions(
    device: Device, geometry: Array, helices: Array, offsets: Array, settings: Conversions
) -> tuple[Array, Array]:
    """For each track, its partner or -1, and a row of COLUMNS. `helices` start at the tracks' first hits."""
    xp, n = device.xp, len(helices)
    circles, partner, rows = xp.empty((n, 4)), xp.empty(n, np.int32), xp.zeros((n, len(COLUMNS)))
    limits = settings.max_gap_mm, settings.max_z_gap_mm, settings.max_angle
    cuts = np.array([settings.min_radius_mm, *limits, settings.min_impact_mm])
    _find_circles(device, n, helices, circles)
    _find_partners(device, n, geometry, helices, circles, offsets, device.upload(cuts), partner, rows)
    return mutual(device, partner), rows
