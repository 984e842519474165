"""Where hits lie in a described ECAL: which layer, and whether on any at all."""

from functools import lru_cache

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.detector.geometry import face_normals
from garlic_gpu.io.jagged import Jagged

ON_LAYER = 0.5  # mm from a silicon mid-plane; less than half of the smallest step between layers
MARGIN = 30.0  # mm round the ECAL's nominal outline
AGREEMENT = 0.9
SAMPLE = 256  # a wrong detector, unit or layer numbering shows in any handful of hits
_BLOCK = 1 << 15


class Layers:
    """The barrel's faces and the endcap, as stacks of parallel planes."""

    def __init__(self, detector: Detector) -> None:
        self._barrel, self._endcap = barrel, endcap = detector.barrel, detector.endcap
        self._normals = face_normals(detector).T
        self._planes = barrel.inner_radius + np.array(barrel.layer_depth), endcap.z + np.array(endcap.layer_depth)
        self.n_layers = detector.n_layers
        corner = max(self._planes[0][-1], endcap.outer_radius) / np.cos(np.pi / barrel.sides)
        self.reach = float(max(corner, barrel.half_length, self._planes[1][-1]) + MARGIN)
        """No coordinate of a hit in this ECAL is larger."""

    def _heights(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's distance from the origin along the faces' normals (3 x n) and along z; NaN outside that part.

        Staves overlap like a pinwheel, so near a corner a hit may belong to a neighbour of the nearest face.
        """
        x, y, z = points
        sides = self._barrel.sides
        nearest = np.rint((np.arctan2(y, x) - self._barrel.phi0) * (sides / (2 * np.pi))).astype(np.intp)
        normals = self._normals[(nearest + np.array([[0], [-1], [1]])) % sides]
        barrel, endcap = x * normals[..., 0] + y * normals[..., 1], np.abs(z)
        radius = np.hypot(x, y)
        in_barrel = (endcap <= self._barrel.half_length + MARGIN) & (barrel[0] <= self._planes[0][-1] + MARGIN)
        outer = self._endcap.outer_radius / np.cos(np.pi / sides)
        in_endcap = (radius >= self._endcap.hole_radius - MARGIN) & (radius <= outer + MARGIN)
        return np.where(in_barrel, barrel, np.nan), np.where(in_endcap, endcap, np.nan)

    def miss(self, points: np.ndarray, layer: np.ndarray) -> np.ndarray:
        """How far each point (3 x n) is from the layer that it is said to be in."""
        barrel, endcap = self._heights(points)
        known = (layer >= 0) & (layer < self.n_layers)
        layer = np.where(known, layer, 0)
        gaps = np.vstack([barrel - self._planes[0][layer], endcap - self._planes[1][layer]])
        return np.where(known, np.fmin.reduce(np.abs(gaps), initial=np.inf), np.inf)

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest layer of each point (3 x n), and how far it is."""
        layers, gaps = [], []
        for height, planes in zip(self._heights(points), self._planes, strict=True):
            layers.append(np.searchsorted((planes[1:] + planes[:-1]) / 2, height))
            gaps.append(np.fmin(np.abs(height - planes[layers[-1]]), np.inf))
        layer, gap = np.vstack(layers), np.vstack(gaps)
        # Off every plane, a neighbouring face that happens to pass closer has no claim.
        gap[1:3][gap[1:3] > ON_LAYER] = np.inf
        best = gap.argmin(0), np.arange(gap.shape[1])
        return layer[best], gap[best]

    def _apothem(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        height = np.zeros(len(x))
        for cos, sin in self._normals:
            np.maximum(height, x * cos + y * sin, out=height)
        return height

    def in_endcap(self, hits: Jagged) -> np.ndarray:
        """SiD's endcap sits inside its barrel, so z alone does not say."""
        in_reach = np.abs(hits["z"]) <= self._barrel.half_length + MARGIN
        return ~(in_reach & (self._apothem(hits["x"], hits["y"]) >= self._barrel.inner_radius))

    def before_face(self, points: np.ndarray) -> np.ndarray:
        return (self._apothem(points[0], points[1]) < self._barrel.inner_radius) & (np.abs(points[2]) < self._endcap.z)

    def from_positions(self, hits: Jagged) -> np.ndarray:
        layer = np.empty(hits.n_rows, np.int16)
        for start in range(0, hits.n_rows, _BLOCK):
            block = slice(start, start + _BLOCK)
            layer[block] = self.nearest(points_of(hits, block))[0]
        return layer

    def numbered_from_zero(self, hits: Jagged, numbers: np.ndarray) -> np.ndarray | None:
        """`numbers`, counted from 0 or from 1, as layers; None unless the positions bear them out."""
        rows = sample_of(hits)
        points = points_of(hits, rows)
        for first in (0, 1):
            if np.mean(self.miss(points, numbers[rows].astype(np.int64) - first) < ON_LAYER) >= AGREEMENT:
                layer = numbers - first if first else numbers
                return layer if layer.min() >= 0 and layer.max() < self.n_layers else None
        return None


@lru_cache(maxsize=32)
def layers_of(detector: Detector) -> Layers:
    return Layers(detector)


def sample_of(hits: Jagged) -> slice:
    return slice(None, None, hits.n_rows // SAMPLE + 1)


def points_of(hits: Jagged, rows: slice) -> np.ndarray:
    return np.array([hits[axis][rows] for axis in "xyz"], np.float64)
