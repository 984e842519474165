"""Helices in a uniform field along z, to the ECAL's front face and on through it.

A helix is a row of a float64 array: a point, the unit direction there, and omega, the curvature across the
field. Omega has the charge's sign, and the direction's azimuth falls by omega per mm across the field.
"""

from math import pi

from garlic_gpu.compute import Array, Device, kernel
from garlic_gpu.compute.intrinsics import atan2, cos, f64, fabs, first, floor, i64, sin, sqrt, stride
from garlic_gpu.detector.geometry import (
    ENDCAP_Z,
    FIELD,
    HALF_LENGTH,
    HOLE,
    NORMALS,
    OUTER_RADIUS,
    RADIUS,
    SIDES,
    apothem,
    squared,
)

X, Y, Z, DX, DY, DZ, OMEGA, MOMENTUM, REACHES = range(9)
GEV_PER_TESLA_MM = 2.99792458e-4
ON_FACE_MM = 0.01  # states at the calorimeter are stored in single precision
NEVER = 1e30


def advance(helices: Array, h: int, path: float) -> tuple[float, float, float, float, float]:
    """The point after `path` mm, and x and y of the direction there."""
    dx = helices[h, DX]
    dy = helices[h, DY]
    half_turn = 0.5 * helices[h, OMEGA] * path * sqrt(dx * dx + dy * dy)
    sine = sin(half_turn)
    cosine = cos(half_turn)
    chord = path * sine / half_turn if fabs(half_turn) > 1e-12 else path
    mid_x = dx * cosine + dy * sine
    mid_y = dy * cosine - dx * sine
    x = helices[h, X] + chord * mid_x
    y = helices[h, Y] + chord * mid_y
    z = helices[h, Z] + path * helices[h, DZ]
    return x, y, z, mid_x * cosine + mid_y * sine, mid_y * cosine - mid_x * sine


def closest_approach(helices: Array, h: int, x: float, y: float, z: float) -> tuple[float, float]:
    """The distance from a point to the helix onward of its start, and the path to there. For the first turn."""
    path = (x - helices[h, X]) * helices[h, DX] + (y - helices[h, Y]) * helices[h, DY]
    path = max(path + (z - helices[h, Z]) * helices[h, DZ], 0.0)
    for _ in range(2):
        hx, hy, hz, dx, dy = advance(helices, h, path)
        path = max(path + (x - hx) * dx + (y - hy) * dy + (z - hz) * helices[h, DZ], 0.0)
    hx, hy, hz, dx, dy = advance(helices, h, path)
    return sqrt(squared(x - hx, y - hy, z - hz)), path


def _path_to_barrel(geometry: Array, helices: Array, h: int) -> float:
    """To the first face that the circle crosses outward."""
    if apothem(geometry, helices[h, X], helices[h, Y]) >= geometry[RADIUS] - ON_FACE_MM:
        return 0.0
    omega = helices[h, OMEGA]
    across = sqrt(helices[h, DX] * helices[h, DX] + helices[h, DY] * helices[h, DY])
    shortest = NEVER
    for face in range(i64(geometry[SIDES])):
        nx = geometry[NORMALS + 2 * face]
        ny = geometry[NORMALS + 2 * face + 1]
        # The angle from the direction to the normal grows by omega per mm, until its sine is `target`.
        now = atan2(ny * helices[h, DX] - nx * helices[h, DY], nx * helices[h, DX] + ny * helices[h, DY])
        target = sin(now) + omega * (geometry[RADIUS] - nx * helices[h, X] - ny * helices[h, Y])
        if fabs(target) < 1.0:
            arc = (atan2(target, sqrt(1.0 - target * target)) - now) / omega
            circle = 2.0 * pi / fabs(omega)
            shortest = min(shortest, (arc - circle * floor(arc / circle)) / across)
    return shortest


@kernel
def _from_states(n: int, states: Array, geometry: Array, helices: Array) -> None:
    for h in range(first(), n, stride()):
        omega = f64(states[4, h])
        slope = f64(states[5, h])
        across = 1.0 / sqrt(1.0 + slope * slope)
        for axis in range(3):
            helices[h, X + axis] = states[axis, h]
        helices[h, DX] = across * cos(f64(states[3, h]))
        helices[h, DY] = across * sin(f64(states[3, h]))
        helices[h, DZ] = across * slope
        helices[h, OMEGA] = omega if fabs(omega) > 1e-9 else 1e-9
        helices[h, MOMENTUM] = GEV_PER_TESLA_MM * geometry[FIELD] / (fabs(helices[h, OMEGA]) * across)
        helices[h, REACHES] = 0.0


@kernel
def _move_to_front_face(n: int, geometry: Array, helices: Array) -> None:
    for h in range(first(), n, stride()):
        dz = helices[h, DZ]
        path = _path_to_barrel(geometry, helices, h)
        barrel_end = min(geometry[HALF_LENGTH], geometry[ENDCAP_Z])
        in_barrel = path < NEVER and fabs(helices[h, Z] + path * dz) <= barrel_end
        if not in_barrel:
            if fabs(dz) < 1e-6:
                continue
            ahead = geometry[ENDCAP_Z] - (helices[h, Z] if dz > 0.0 else -helices[h, Z])
            path = max(ahead, 0.0) / fabs(dz)
        x, y, z, dx, dy = advance(helices, h, path)
        helices[h, X] = x
        helices[h, Y] = y
        helices[h, Z] = z
        helices[h, DX] = dx
        helices[h, DY] = dy
        on_endcap = sqrt(x * x + y * y) >= geometry[HOLE] and apothem(geometry, x, y) <= geometry[OUTER_RADIUS]
        helices[h, REACHES] = 1.0 if in_barrel or on_endcap else 0.0


def helices_from_states(device: Device, geometry: Array, states: Array) -> Array:
    """`states` has the rows x, y, z, phi, omega, tan_lambda and a column for each track."""
    helices = device.xp.empty((states.shape[1], REACHES + 1))
    _from_states(device, len(helices), states, geometry, helices)
    return helices


def extrapolate(device: Device, geometry: Array, states: Array) -> Array:
    """Helices that start at the front face. REACHES is 0 for those that miss the ECAL."""
    helices = helices_from_states(device, geometry, states)
    _move_to_front_face(device, len(helices), geometry, helices)
    return helices
