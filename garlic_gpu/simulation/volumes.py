"""Geant4's volumes. Cells are replicas, so that Geant4's own scorers sum them and no step enters Python."""

import math
from dataclasses import dataclass
from typing import Any

import geant4_pybind as g4

from garlic_gpu.leakage.layers import N_LAYERS, ThinLayers
from garlic_gpu.simulation.layout import RESIN, BarrelLayout, EndcapLayout

AIR, SILICON, TUNGSTEN, VACUUM = "G4_AIR", "G4_Si", "G4_W", "G4_Galactic"
STACK_HALF_WIDTH = 600.0
Volume = Any  # a G4LogicalVolume
_SOLIDS: list[Any] = []  # Python would free some kinds of solid while Geant4 still points at them


@dataclass(frozen=True)
class World:
    """The outermost volume and, for each part, its sensitive volume and the scorer that sums it."""

    volume: Volume
    readouts: list[tuple[Volume, Any]]


def _volume(solid: Any, material: str) -> Volume:
    _SOLIDS.append(solid)
    return g4.G4LogicalVolume(solid, g4.G4NistManager.Instance().FindOrBuildMaterial(material), solid.GetName())


def _box(name: str, material: str, half_x: float, half_y: float, half_z: float) -> Volume:
    return _volume(g4.G4Box(name, half_x, half_y, half_z), material)


def _place(volume: Volume, mother: Volume, z: float = 0.0, copy: int = 0, x: float = 0.0, y: float = 0.0) -> None:
    g4.G4PVPlacement(None, g4.G4ThreeVector(x, y, z), volume, volume.GetName(), mother, False, copy)


def _repeat(volume: Volume, mother: Volume, axis: Any, count: int, width: float) -> Volume:
    g4.G4PVReplica(volume.GetName(), volume, mother, axis, count, width)
    return mother


def build_stack(layers: ThinLayers) -> World:
    """Layers normal to z, centred on the origin."""
    half_depth, width = N_LAYERS * layers.pitch / 2, (STACK_HALF_WIDTH, STACK_HALF_WIDTH)
    world = _box("world", VACUUM, *width, half_depth + 1)
    plate = _box("plate", TUNGSTEN, *width, layers.tungsten / 2)
    sensor = _box("sensor", SILICON, *width, layers.silicon / 2)
    board = _box("board", RESIN, *width, layers.gap / 4) if layers.gap else None
    for layer in range(N_LAYERS):
        front = -half_depth + layer * layers.pitch
        middle = front + (layers.tungsten + layers.gap / 2 + layers.silicon / 2)
        _place(plate, world, front + layers.tungsten / 2, layer)
        _place(sensor, world, middle, layer)
        for side in (-1, 1) if board else ():
            _place(board, world, middle + side * (layers.silicon / 2 + layers.gap / 4), layer)
    return World(world, [(sensor, g4.G4PSEnergyDeposit("energy"))])


def build_ecal(barrel: BarrelLayout, endcap: EndcapLayout | None = None) -> World:
    """A barrel alone stands in vacuum. A whole ECAL stands in air, which ends the tracks that curl."""
    radius = (barrel.radius + barrel.sandwich.thickness) / math.cos(math.pi / barrel.sides)
    half_length = barrel.half_length
    if endcap:
        radius = max(radius, abs(endcap.corners[0]))
        half_length = max(half_length, endcap.z + endcap.sandwich.thickness)
    world = _volume(g4.G4Tubs("world", 0, radius + 1, half_length + 1, 0, 2 * math.pi), AIR if endcap else VACUUM)
    readouts = [(_add_barrel(barrel, world), g4.G4PSEnergyDeposit3D("energy", *barrel.shape))]
    if endcap:
        readouts.append((_add_endcaps(endcap, world), g4.G4PSEnergyDeposit3D("energy", *endcap.shape)))
    return World(world, readouts)


def _add_barrel(layout: BarrelLayout, world: Volume) -> Volume:
    """In a module, x runs across the face, y along the beam and z outwards."""
    sandwich, size, n_along = layout.sandwich, layout.cell, layout.shape[2]
    middle = sandwich.thickness / 2

    def trapezoid(name: str, material: str, depth: float, thickness: float) -> Volume:
        front, back = (float(layout.half_width(depth + side * thickness / 2)) for side in (-1, 1))
        return _volume(g4.G4Trd(name, front, back, layout.half_length, layout.half_length, thickness / 2), material)

    def silicon(name: str, across: int, along: int) -> Volume:
        return _box(name, SILICON, across * size / 2, along * size / 2, sandwich.silicon / 2)

    cell = silicon("cell", 1, 1)
    row = _repeat(cell, silicon("row", 1, n_along), g4.kYAxis, n_along, size)
    sensors = [_repeat(row, silicon("sensor", n, n_along), g4.kXAxis, n, size) for n in layout.n_rows.tolist()]
    plates = [
        (trapezoid("plate", TUNGSTEN, depth, thickness), depth)
        for depth, thickness in zip(sandwich.plate_depth, sandwich.plate_thickness, strict=True)
        if thickness
    ]
    for side in range(layout.sides):
        module = trapezoid("module", sandwich.filler, middle, sandwich.thickness)
        for plate, depth in plates:
            _place(plate, module, depth - middle)
        for layer, sensor in enumerate(sensors):
            _place(sensor, module, sandwich.sensor_depth[layer] - middle, side * len(sensors) + layer)
        azimuth = float(layout.azimuth(side))
        rotation, centre = g4.G4RotationMatrix(), g4.G4ThreeVector(layout.radius + middle, layout.shift, 0)
        rotation.rotateX(math.pi / 2)
        rotation.rotateZ(azimuth + math.pi / 2)
        centre.rotateZ(azimuth)
        g4.G4PVPlacement(g4.G4Transform3D(rotation, centre), module, "module", world, False, side)
    return cell


def _add_endcaps(layout: EndcapLayout, world: Volume) -> Volume:
    sandwich, size = layout.sandwich, layout.cell
    corners = g4.G4TwoVectorVector([g4.G4TwoVector(corner.real, corner.imag) for corner in layout.corners])

    def disc(name: str, material: str, thickness: float) -> Volume:
        """A convex prism with a plug of air is far quicker to navigate than a solid with a hole."""
        origin = g4.G4TwoVector(0, 0)
        volume = _volume(g4.G4ExtrudedSolid(name, corners, thickness / 2, origin, 1, origin, 1), material)
        if layout.hole_radius:
            _place(_volume(g4.G4Tubs("hole", 0, layout.hole_radius, thickness / 2, 0, 2 * math.pi), AIR), volume)
        return volume

    cell, sensor = (
        _box("cell", SILICON, size / 2, size / 2, sandwich.silicon / 2),
        disc("sensor", sandwich.filler, sandwich.silicon),
    )
    for index, (x, y, count) in enumerate(layout.rows):
        row = _box("row", SILICON, count * size / 2, size / 2, sandwich.silicon / 2)
        _place(_repeat(cell, row, g4.kXAxis, int(count), size), sensor, 0, index, x + (count - 1) * size / 2, y)

    for layer, (depth, plate) in enumerate(zip(sandwich.plate_depth, sandwich.plate_thickness, strict=True)):
        behind = sandwich.sensor_depth[layer] - sandwich.silicon / 2 - depth - plate / 2
        boards = {-1: sandwich.space[layer] - plate - behind, 1: behind}
        slices = [("plate", TUNGSTEN, plate, depth)]
        slices += [
            ("board", sandwich.filler, board, depth + side * (plate + board) / 2) for side, board in boards.items()
        ]
        discs = [(disc(name, material, thickness), at) for name, material, thickness, at in slices if thickness > 1e-4]
        for module, sign in enumerate((1, -1)):
            for volume, at in discs:
                _place(volume, world, sign * (layout.z + at))
            copy = module * len(sandwich.sensor_depth) + layer
            _place(sensor, world, sign * (layout.z + sandwich.sensor_depth[layer]), copy)
    return cell
