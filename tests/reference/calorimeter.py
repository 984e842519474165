"""Where hits lie in the ECAL, and how tracks pass through it."""

from dataclasses import dataclass

import numpy as np
from numpy.linalg import norm
from scipy.optimize import brentq


def unit(vector):
    return vector / norm(vector, axis=-1, keepdims=True)


def across(direction):
    """The unit vectors along phi and theta."""
    along_phi = unit(np.cross([0, 0, 1], direction))
    return along_phi, np.cross(along_phi, direction)


@dataclass
class Hits:
    position: np.ndarray
    energy: np.ndarray
    mips: np.ndarray
    surface_layer: np.ndarray
    pseudo_layer: np.ndarray
    depth: np.ndarray
    in_barrel: np.ndarray

    def __len__(self):
        return len(self.energy)


class Calorimeter:
    def __init__(self, detector):
        self.detector, self.barrel, self.endcap = detector, detector.barrel, detector.endcap
        self.cell = detector.cell_size
        self.thickness = max(part.layer_depth[0] + part.layer_depth[-1] for part in (self.barrel, self.endcap))
        angles = self.barrel.phi0 + np.linspace(0, 2 * np.pi, self.barrel.sides, endpoint=False)
        self.normals = np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])

    def apothem(self, point):
        return (point @ self.normals.T).max(axis=-1)

    def layers_within(self, depth_x0):
        return int(np.sum(np.cumsum(self.barrel.layer_x0) <= depth_x0))

    def front_point(self, direction):
        """Where a line from the origin meets the front face."""
        on_barrel = direction * self.barrel.inner_radius / self.apothem(direction)
        if abs(on_barrel[2]) <= min(self.barrel.half_length, self.endcap.z):
            return on_barrel
        return direction * self.endcap.z / abs(direction[2])

    def _place(self, point):
        """Whether it is in the barrel; the surface layer, the pseudo-layer and the depth in X0."""

        def stack(part, depth, cosine):
            layer = int(np.argmin(np.abs(np.array(part.layer_depth) - depth)))
            return layer, sum(part.layer_x0[: layer + 1]) / cosine

        radius, z, distance = self.apothem(point), abs(point[2]), norm(point)
        in_barrel = radius >= self.barrel.inner_radius and z <= self.barrel.half_length
        if in_barrel:
            layer, depth = stack(self.barrel, radius - self.barrel.inner_radius, radius / distance)
            leaves = z * min(1, self.endcap.outer_radius / radius) - self.endcap.z
            other, cosine = self.endcap, z / distance
        else:
            layer, depth = stack(self.endcap, z - self.endcap.z, z / distance)
            leaves = radius * min(1, self.barrel.half_length / z) - self.barrel.inner_radius
            other, cosine = self.barrel, radius / distance
        if leaves <= 0:
            return in_barrel, layer, layer, depth
        last, more = stack(other, leaves, cosine)
        return in_barrel, layer, min(layer + last + 1, 62), depth + more

    def hits(self, record):
        position = np.column_stack([record[axis].to_numpy() for axis in "xyz"]).astype(float)
        energy, layer = record.energy.to_numpy().astype(float), record.layer.to_numpy()
        in_barrel, surface_layer, pseudo_layer, depth = map(np.array, zip(*map(self._place, position), strict=True))
        mip = np.where(in_barrel, np.array(self.barrel.gev_per_mip)[layer], np.array(self.endcap.gev_per_mip)[layer])
        return Hits(position, energy, energy / mip, surface_layer, pseudo_layer, depth, in_barrel)


class Track:
    """Followed in small steps to the front face. Paths then count from there."""

    def __init__(self, state, ecal):
        self.state, self.start = state, 0.0
        self.sine = 1 / np.hypot(1, state["tan_lambda"])
        self.momentum = 2.99792458e-4 * ecal.detector.field / abs(state["omega"]) / self.sine
        self.half_turn = np.pi / abs(state["omega"]) / self.sine

        def inside(path):
            """Positive behind the front face."""
            point = self.point(path)
            z = np.abs(point[..., 2])
            in_barrel = np.minimum(ecal.apothem(point) - ecal.barrel.inner_radius, ecal.barrel.half_length - z)
            return np.maximum(in_barrel, z - ecal.endcap.z)

        if inside(0.0) < -0.01:
            paths = np.arange(0, (ecal.endcap.z + abs(state["z"])) / abs(self.direction(0)[2]) + 4, 2.0)[:200_000]
            step = np.argmax(inside(paths) >= 0)
            self.start = brentq(inside, paths[step - 1], paths[step]) if step else np.nan
        self.impact = self.point(0.0)
        on_barrel = abs(self.impact[2]) < ecal.endcap.z - 0.02
        on_endcap = norm(self.impact[:2]) >= ecal.endcap.hole_radius
        self.reaches = on_barrel or (on_endcap and ecal.apothem(self.impact) <= ecal.endcap.outer_radius)

    def _azimuth(self, path):
        return self.state["phi"] - self.state["omega"] * self.sine * (self.start + path)

    def direction(self, path):
        return self.sine * np.array(
            [np.cos(self._azimuth(path)), np.sin(self._azimuth(path)), self.state["tan_lambda"]]
        )

    def point(self, path):
        state, azimuth = self.state, self._azimuth(path)
        x = state["x"] + (np.sin(state["phi"]) - np.sin(azimuth)) / state["omega"]
        y = state["y"] - (np.cos(state["phi"]) - np.cos(azimuth)) / state["omega"]
        return np.stack([x, y, state["z"] + self.sine * state["tan_lambda"] * (self.start + path)], axis=-1)
