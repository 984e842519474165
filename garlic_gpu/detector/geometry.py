"""An ECAL as one array that kernels read: faces, layers, pseudo-layers and depth in X0."""

from functools import cache

import numpy as np

from garlic_gpu.compute import Array
from garlic_gpu.compute.intrinsics import fabs, i64, sqrt
from garlic_gpu.detector.description import Detector

BARREL, ENDCAP = 0, 1
LAST_PSEUDO_LAYER = 62  # layers are bits of a signed 64-bit word
DEPTH_STEPS = 2048

RADIUS, HALF_LENGTH, ENDCAP_Z, HOLE, OUTER_RADIUS, SIDES, THICKNESS, CELL, MOLIERE, FIELD = range(10)
NORMALS = 10  # x and y for each face
X0_BEFORE = NORMALS + 2 * 32  # for each part and layer
GEV_PER_MIP = X0_BEFORE + 2 * 64
NEAREST_LAYER = GEV_PER_MIP + 2 * 64  # for each part and step of depth


def face_normals(detector: Detector) -> np.ndarray:
    """x and y, with a column for each of the barrel's faces."""
    azimuth = detector.barrel.phi0 + 2 * np.pi * np.arange(detector.barrel.sides) / detector.barrel.sides
    return np.stack([np.cos(azimuth), np.sin(azimuth)])


@cache
def pack_geometry(detector: Detector) -> np.ndarray:
    barrel, endcap = detector.barrel, detector.endcap
    thickness = max(part.layer_depth[-1] + part.layer_depth[0] for part in (barrel, endcap))
    geometry = np.zeros(NEAREST_LAYER + 2 * DEPTH_STEPS)
    geometry[:SIDES] = barrel.inner_radius, barrel.half_length, endcap.z, endcap.hole_radius, endcap.outer_radius
    geometry[SIDES:NORMALS] = barrel.sides, thickness, detector.cell_size, detector.moliere_radius, detector.field
    geometry[NORMALS:][: 2 * barrel.sides] = face_normals(detector).T.ravel()
    steps = (np.arange(DEPTH_STEPS) + 0.5) * thickness / DEPTH_STEPS
    for part, stack in enumerate((barrel, endcap)):
        geometry[X0_BEFORE + 64 * part :][: detector.n_layers] = np.cumsum(stack.layer_x0)
        geometry[GEV_PER_MIP + 64 * part :][: detector.n_layers] = stack.gev_per_mip
        nearest = np.abs(steps[:, None] - np.array(stack.layer_depth)).argmin(axis=1)
        geometry[NEAREST_LAYER + DEPTH_STEPS * part :][:DEPTH_STEPS] = nearest
    return geometry


def layers_within(detector: Detector, depth_x0: float) -> int:
    """How many pseudo-layers lie within this depth at normal incidence."""
    return int(np.searchsorted(np.cumsum(detector.barrel.layer_x0), depth_x0, side="right"))


def apothem(geometry: Array, x: float, y: float) -> float:
    """The largest projection on the barrel's normals."""
    largest = 0.0
    for face in range(i64(geometry[SIDES])):
        largest = max(largest, x * geometry[NORMALS + 2 * face] + y * geometry[NORMALS + 2 * face + 1])
    return largest


def nearest_face(geometry: Array, x: float, y: float) -> int:
    largest = 0.0
    nearest = 0
    for face in range(i64(geometry[SIDES])):
        projection = x * geometry[NORMALS + 2 * face] + y * geometry[NORMALS + 2 * face + 1]
        nearest = face if projection > largest else nearest
        largest = max(largest, projection)
    return nearest


def part_at(geometry: Array, radius: float, z: float) -> int:
    """`radius` is an apothem, here and below."""
    return BARREL if radius >= geometry[RADIUS] and fabs(z) <= geometry[HALF_LENGTH] else ENDCAP


def layer_at(geometry: Array, part: int, depth: float) -> int:
    """The layer nearest to a depth in mm behind a part's front face."""
    step = i64(min(max(depth * DEPTH_STEPS / geometry[THICKNESS], 0.0), DEPTH_STEPS - 1.0))
    return i64(geometry[NEAREST_LAYER + DEPTH_STEPS * part + step])


def surface_layer(geometry: Array, radius: float, z: float) -> int:
    """The layer counted from the nearest front face of the point's own part, whichever stave reads it out."""
    if part_at(geometry, radius, z) == BARREL:
        return layer_at(geometry, BARREL, radius - geometry[RADIUS])
    return layer_at(geometry, ENDCAP, fabs(z) - geometry[ENDCAP_Z])


def layers_near(geometry: Array, radius: float, z: float, reach: float) -> tuple[int, int]:
    """The lowest and highest surface layer within `reach` of a point; the lowest is higher if there is none."""
    lowest = LAST_PSEUDO_LAYER + 1
    highest = -1
    depth = radius - geometry[RADIUS]
    if depth > -reach and depth < geometry[THICKNESS] + reach and fabs(z) < geometry[HALF_LENGTH] + reach:
        lowest = layer_at(geometry, BARREL, depth - reach)
        highest = layer_at(geometry, BARREL, depth + reach)
    depth = fabs(z) - geometry[ENDCAP_Z]
    if depth > -reach and depth < geometry[THICKNESS] + reach:
        lowest = min(lowest, layer_at(geometry, ENDCAP, depth - reach))
        highest = max(highest, layer_at(geometry, ENDCAP, depth + reach))
    return lowest, highest


def true_depth(geometry: Array, radius: float, z: float, distance: float, layer: int) -> tuple[int, float]:
    """The pseudo-layer and the depth in X0 along the line from the origin, the other part's material included."""
    part = part_at(geometry, radius, z)
    height = max(fabs(z), 1e-9)
    width = max(radius, 1e-9)
    if part == BARREL:
        own = width
        other = height
        crossed = height * min(1.0, geometry[OUTER_RADIUS] / width) - geometry[ENDCAP_Z]
    else:
        own = height
        other = width
        crossed = width * min(1.0, geometry[HALF_LENGTH] / height) - geometry[RADIUS]
    depth = geometry[X0_BEFORE + 64 * part + layer] * distance / own
    if crossed <= 0.0:
        return layer, depth
    last = layer_at(geometry, 1 - part, crossed)
    depth += geometry[X0_BEFORE + 64 * (1 - part) + last] * distance / other
    return min(layer + last + 1, LAST_PSEUDO_LAYER), depth


def near_overlap(geometry: Array, ux: float, uy: float, uz: float, chord: float) -> bool:
    """Whether any line from the origin within `chord` of this direction could cross both parts."""
    outward = apothem(geometry, ux, uy)
    widest = max(geometry[OUTER_RADIUS], geometry[RADIUS] + geometry[THICKNESS])
    meets_barrel = (outward + chord) * geometry[HALF_LENGTH] >= (fabs(uz) - chord) * geometry[RADIUS]
    return meets_barrel and (outward - chord) * geometry[ENDCAP_Z] <= (fabs(uz) + chord) * widest


def front_face(geometry: Array, ux: float, uy: float, uz: float) -> tuple[float, float]:
    """How far from the origin a direction meets the front face, and the cosine of its incidence there."""
    outward = max(apothem(geometry, ux, uy), 1e-9)
    if fabs(uz) * geometry[RADIUS] <= min(geometry[HALF_LENGTH], geometry[ENDCAP_Z]) * outward:
        return geometry[RADIUS] / outward, outward
    return geometry[ENDCAP_Z] / max(fabs(uz), 1e-9), fabs(uz)


def unit(x: float, y: float, z: float) -> tuple[float, float, float]:
    scale = 1.0 / sqrt(max(x * x + y * y + z * z, 1e-300))
    return x * scale, y * scale, z * scale


def squared(x: float, y: float, z: float) -> float:
    return x * x + y * y + z * z


def transverse_axes(ux: float, uy: float, uz: float) -> tuple[float, float, float, float, float]:
    """Unit vectors across a direction: x and y of the one along phi, then the one along theta."""
    sine = sqrt(ux * ux + uy * uy)
    if sine < 1e-9:
        return 0.0, 1.0, 1.0, 0.0, 0.0
    return -uy / sine, ux / sine, uz * ux / sine, uz * uy / sine, -sine
