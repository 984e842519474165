"""Seeds as lines: a point on the front face and a direction, in rows of a float64 array."""

from garlic_gpu.compute import Array
from garlic_gpu.detector.geometry import THICKNESS, front_face, squared, unit

X, Y, Z, DX, DY, DZ, LENGTH, EVENT = range(8)
AXIS_COLUMNS = 8


def aim_from_origin(geometry: Array, axes: Array, a: int, event: int, x: float, y: float, z: float) -> None:
    """Make row `a` the line from the origin through (x, y, z)."""
    ux, uy, uz = unit(x, y, z)
    distance, _ = front_face(geometry, ux, uy, uz)
    axes[a, X], axes[a, Y], axes[a, Z] = ux * distance, uy * distance, uz * distance
    axes[a, DX], axes[a, DY], axes[a, DZ] = ux, uy, uz
    axes[a, LENGTH] = 5.0 * geometry[THICKNESS]  # through both parts and the gap, at any angle
    axes[a, EVENT] = event


def along_and_across2(axes: Array, a: int, x: float, y: float, z: float) -> tuple[float, float]:
    along = (x - axes[a, X]) * axes[a, DX] + (y - axes[a, Y]) * axes[a, DY] + (z - axes[a, Z]) * axes[a, DZ]
    return along, max(squared(x - axes[a, X], y - axes[a, Y], z - axes[a, Z]) - along * along, 0.0)
