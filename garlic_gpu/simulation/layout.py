"""Where plates, sensors and cells lie. Plain numbers, which `volumes` turns into Geant4's solids."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from garlic_gpu.detector.description import Detector, Stack
from garlic_gpu.errors import ConfigError
from garlic_gpu.leakage.layers import BARREL_SIDES, N_LAYERS, SILICON_X0, TUNGSTEN_X0, ThinLayers

RESIN = "G4_BAKELITE"
# A description names no materials. With aluminium for the copper-rich boards, and each plate close to its sensor,
# showers have the width and the number of hits of CLD's full simulation.
BOARD, BOARD_X0, BOARD_CLEARANCE = "G4_Al", 88.97, 0.15
MAX_CELL_KEY = 2**31 - 1  # Geant4's scorers index cells with an int
# SiD's barrel, from the ILC Technical Design Report, volume 4.
SID_RADIUS, SID_HALF_LENGTH, SID_CELL = 1264.0, 1765.0, 3.5


@dataclass(frozen=True)
class Sandwich:
    """Sensors in a filler, each with a tungsten plate in front of it. Depths are in mm."""

    sensor_depth: np.ndarray
    plate_thickness: np.ndarray
    silicon: float
    filler: str
    """Geant4's name."""
    clearance: float
    """Between a plate and its sensor, where there is room."""

    @classmethod
    def described(cls, stack: Stack, silicon: float, name: str) -> "Sandwich":
        """Plates just thick enough to give the described radiation lengths."""
        depth = np.array(stack.layer_depth)
        bare = cls(depth, np.zeros_like(depth), silicon, BOARD, BOARD_CLEARANCE)
        space = bare.space
        plate = (np.array(stack.layer_x0) - silicon / SILICON_X0 - space / BOARD_X0) / (1 / TUNGSTEN_X0 - 1 / BOARD_X0)
        if (crowded := np.flatnonzero(np.maximum(plate, 0) > space + 1e-6)).size:
            raise ConfigError(
                f"{name}: layer {crowded[0]} has no room for its silicon and {stack.layer_x0[crowded[0]]} X0 of "
                "tungsten; correct layer_depth, layer_x0 or silicon_thickness"
            )
        return replace(bare, plate_thickness=np.where(plate > 0.01, np.minimum(plate, space), 0))

    @property
    def space(self) -> np.ndarray:
        return np.diff(self.sensor_depth, prepend=-self.silicon / 2) - self.silicon

    @property
    def plate_depth(self) -> np.ndarray:
        clearance = np.minimum(self.clearance, self.space - self.plate_thickness)
        return self.sensor_depth - self.silicon / 2 - self.plate_thickness / 2 - clearance

    @property
    def thickness(self) -> float:
        return float(self.sensor_depth[-1]) + self.silicon / 2 + 0.5


@dataclass(frozen=True)
class Cells:
    """The cells that hold energy: the module (barrel side, or endcap), the layer and the centre [n, 3]."""

    module: np.ndarray
    layer: np.ndarray
    position: np.ndarray


@dataclass(frozen=True)
class BarrelLayout:
    """Trapezoidal modules. They meet at the corners' bisectors or, if `overlapping`, each covers the next one's end."""

    sandwich: Sandwich
    cell: float
    sides: int
    phi0: float
    radius: float
    half_length: float
    overlapping: bool = False

    def half_width(self, depth: np.ndarray | float) -> np.ndarray:
        step, radius = 2 * math.pi / self.sides, self.radius + np.asarray(depth)
        if self.overlapping:
            return (self.radius + self.sandwich.thickness / 2 - radius * math.cos(step)) / math.sin(step)
        return radius * math.tan(step / 2)

    @property
    def shift(self) -> float:
        """Of a module's middle, along its face."""
        return -self.sandwich.thickness / 2 / math.sin(2 * math.pi / self.sides) if self.overlapping else 0.0

    @cached_property
    def n_rows(self) -> np.ndarray:
        """Whole cells across each layer."""
        faces = self.sandwich.sensor_depth + np.array([[-0.5], [0.5]]) * self.sandwich.silicon
        return (2 * self.half_width(faces).min(0) // self.cell).astype(int)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Sensors, rows and cells in a row: what a scorer's key counts."""
        return self.sides * len(self.n_rows), int(self.n_rows.max()), int(2 * self.half_length // self.cell)

    def azimuth(self, module: np.ndarray | int) -> np.ndarray:
        return self.phi0 + 2 * np.pi * np.asarray(module) / self.sides

    def cells(self, key: np.ndarray) -> Cells:
        sensor, row, along = np.unravel_index(key, self.shape)
        module, layer = np.divmod(sensor, len(self.n_rows))
        across = self.shift + (row - (self.n_rows[layer] - 1) / 2) * self.cell
        xy = (self.radius + self.sandwich.sensor_depth[layer] + 1j * across) * np.exp(1j * self.azimuth(module))
        z = (along - (self.shape[2] - 1) / 2) * self.cell
        return Cells(module, layer, np.stack([xy.real, xy.imag, z], 1))


@dataclass(frozen=True)
class EndcapLayout:
    """Two polygonal endcaps with a round hole, tiled with one square grid. Module 0 is at +z."""

    sandwich: Sandwich
    cell: float
    sides: int
    phi0: float
    z: float
    hole_radius: float
    outer_radius: float

    @property
    def corners(self) -> np.ndarray:
        """As complex numbers, clockwise."""
        angle = self.phi0 - 2 * np.pi * (np.arange(self.sides) + 0.5) / self.sides
        return self.outer_radius / math.cos(math.pi / self.sides) * np.exp(1j * angle)

    @cached_property
    def rows(self) -> np.ndarray:
        """Runs of whole cells along x, as (first cell's x, y, number of cells)."""
        reach = math.ceil(abs(self.corners[0]) / self.cell)
        centres = (np.arange(-reach, reach) + 0.5) * self.cell
        x, y, half = centres[None], centres[:, None], self.cell / 2
        inside = np.hypot(np.abs(x) - half, np.abs(y) - half) >= self.hole_radius
        for normal in np.exp(1j * (self.phi0 + 2 * np.pi * np.arange(self.sides) / self.sides)):
            inside &= (
                x * normal.real + y * normal.imag + half * (abs(normal.real) + abs(normal.imag)) <= self.outer_radius
            )
        row, edge = np.nonzero(np.diff(inside, axis=1, prepend=False, append=False))
        return np.stack([centres[edge[::2]], centres[row[::2]], edge[1::2] - edge[::2]], 1)

    @property
    def shape(self) -> tuple[int, int, int]:
        return 2 * len(self.sandwich.sensor_depth), len(self.rows), int(self.rows[:, 2].max())

    def cells(self, key: np.ndarray) -> Cells:
        sensor, row, along = np.unravel_index(key, self.shape)
        module, layer = np.divmod(sensor, len(self.sandwich.sensor_depth))
        z = (1 - 2 * module) * (self.z + self.sandwich.sensor_depth[layer])
        return Cells(module, layer, np.stack([self.rows[row, 0] + along * self.cell, self.rows[row, 1], z], 1))


def paper_barrel(layers: ThinLayers) -> BarrelLayout:
    depth = layers.pitch * np.arange(1, N_LAYERS + 1) - layers.silicon / 2
    sandwich = Sandwich(depth, np.full(N_LAYERS, layers.tungsten), layers.silicon, RESIN, layers.gap / 2)
    layout = BarrelLayout(sandwich, SID_CELL, BARREL_SIDES, 0.0, SID_RADIUS, SID_HALF_LENGTH, overlapping=True)
    if layout.n_rows.min() < 1:
        raise ConfigError(f"{N_LAYERS} layers of {layers.pitch:g} mm are too deep for SiD's modules; make them thinner")
    return layout


def detector_parts(detector: Detector) -> tuple[BarrelLayout, EndcapLayout]:
    """The barrel and endcaps of a description, if they can be built."""
    barrel, endcap, cell, name = detector.barrel, detector.endcap, detector.cell_size, detector.name
    if endcap.z < barrel.half_length and endcap.outer_radius > barrel.inner_radius:
        raise ConfigError(f"{name}: the endcaps cut into the barrel; correct endcap.z or endcap.outer_radius")
    if min(endcap.outer_radius - endcap.hole_radius, barrel.half_length, barrel.inner_radius / barrel.sides) < 3 * cell:
        raise ConfigError(f"{name}: the barrel or the endcaps have no room for cells; lengths are in mm")
    silicon, polygon = detector.silicon_thickness, (cell, barrel.sides, barrel.phi0)
    parts = (
        BarrelLayout(
            Sandwich.described(barrel, silicon, f"{name}'s barrel"), *polygon, barrel.inner_radius, barrel.half_length
        ),
        EndcapLayout(
            Sandwich.described(endcap, silicon, f"{name}'s endcap"),
            *polygon,
            endcap.z,
            endcap.hole_radius,
            endcap.outer_radius,
        ),
    )
    too_wide = 2 * detector.n_layers * (2 * endcap.outer_radius / cell) ** 2 > MAX_CELL_KEY  # before rows are listed
    if too_wide or any(math.prod(part.shape) > MAX_CELL_KEY for part in parts):
        raise ConfigError(f"{name}: cells of {cell:g} mm are more than Geant4's scorers can number; use larger cells")
    return parts
