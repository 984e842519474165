"""Pi0 candidates: pairs of photons, fitted to the pi0's mass.

m^2 = E1 E2 c^2, where c is the chord between the directions. In the logarithms of the three the constraint is
linear, so the fit is exact in one step: each moves in proportion to its variance.
"""

import numpy as np

from garlic_gpu.compute import Array, Device, kernel
from garlic_gpu.compute.intrinsics import exp, first, i64, log, sqrt, square, stride
from garlic_gpu.config import Pi0s
from garlic_gpu.detector.geometry import squared, unit
from garlic_gpu.stages.partners import mutual
from garlic_gpu.stages.photons import ENERGY, ENERGY_ERROR, EVENT, X, Y, Z

PI0_MASS = 0.1349768
COLUMNS = ("px", "py", "pz", "energy", "mass_raw", "chi2")
ROUNDS = 4
"""In each, photons that are each other's best remaining partner pair off."""


def _angle_variance(photons: Array, p: int, error_mm: float) -> float:
    # The constant term is that of a shower narrower than a cell.
    return square(error_mm) * (1.0 / photons[p, ENERGY] + 0.1) / squared(photons[p, X], photons[p, Y], photons[p, Z])


@kernel
def _find_directions(n: int, photons: Array, directions: Array) -> None:
    for p in range(first(), n, stride()):
        directions[p, 0], directions[p, 1], directions[p, 2] = unit(photons[p, X], photons[p, Y], photons[p, Z])


@kernel
def _choose(
    n: int,
    photons: Array,
    directions: Array,
    starts: Array,
    partner: Array,
    max_chi2: float,
    error_mm: float,
    choice: Array,
    rows: Array,
) -> None:
    for p in range(first(), n, stride()):
        choice[p] = partner[p]
        if partner[p] >= 0:
            continue
        ax, ay, az = directions[p, 0], directions[p, 1], directions[p, 2]
        event = i64(photons[p, EVENT])
        least = max_chi2
        for q in range(i64(starts[event]), i64(starts[event + 1])):
            bx, by, bz = directions[q, 0], directions[q, 1], directions[q, 2]
            chord2 = squared(ax - bx, ay - by, az - bz)
            ratio = photons[p, ENERGY] * photons[q, ENERGY] * chord2 * (1.0 / PI0_MASS**2)
            if ratio > 6.0 or ratio < 0.1 or partner[q] >= 0:
                continue
            own = square(photons[p, ENERGY_ERROR] / photons[p, ENERGY])
            others = square(photons[q, ENERGY_ERROR] / photons[q, ENERGY])
            opening = 4.0 * (_angle_variance(photons, p, error_mm) + _angle_variance(photons, q, error_mm)) / chord2
            pull = log(ratio) / (own + others + opening)
            if pull * log(ratio) < least:
                least = pull * log(ratio)
                choice[p] = q
                a, b = photons[p, ENERGY] * exp(-pull * own), photons[q, ENERGY] * exp(-pull * others)
                ux, uy, uz = unit(a * ax + b * bx, a * ay + b * by, a * az + b * bz)
                momentum = sqrt(max(square(a + b) - PI0_MASS**2, 0.0))
                rows[p, 0], rows[p, 1], rows[p, 2], rows[p, 3] = momentum * ux, momentum * uy, momentum * uz, a + b
                rows[p, 4], rows[p, 5] = PI0_MASS * sqrt(ratio), least


def find_pi0s(device: Device, photons: Array, starts: Array, settings: Pi0s) -> tuple[Array, Array]:
    """For each photon, its partner or -1, and a row of COLUMNS."""
    xp, n = device.xp, len(photons)
    partner, choice, rows = xp.full(n, -1, np.int32), xp.empty(n, np.int32), xp.zeros((n, len(COLUMNS)))
    directions, limits = xp.empty((n, 3)), (settings.max_chi2, settings.position_error_mm)
    _find_directions(device, n, photons, directions)
    for _ in range(ROUNDS):
        _choose(device, n, photons, directions, starts, partner, *limits, choice, rows)
        partner = mutual(device, choice)
    return partner, rows
