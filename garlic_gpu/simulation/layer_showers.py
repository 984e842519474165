"""Rows of the layer table, from the paper's stack or barrel."""

import math

import numpy as np

from garlic_gpu.leakage.layers import N_LAYERS, ThinLayers
from garlic_gpu.simulation.engine import Engine, Shower
from garlic_gpu.simulation.job import Gun, Job
from garlic_gpu.simulation.layout import BarrelLayout, paper_barrel
from garlic_gpu.simulation.sources import direction, draw
from garlic_gpu.simulation.volumes import build_ecal, build_stack

HIT_THRESHOLD = 1.5e-4  # GeV per mm of silicon: half a MIP
STANDOFF = 0.2  # mm from the gun to the stack


class LayerSimulator:
    def __init__(self, job: Job, layers: ThinLayers, gun: Gun) -> None:
        self._seed, self._layers, self._gun = job.seed, layers, gun
        barrel = self._barrel = paper_barrel(layers) if layers.shape == "barrel" else None
        self._engine = Engine(lambda: build_ecal(barrel) if barrel else build_stack(layers), None, job.commands)
        self._pdg = self._engine.particle(gun.particle)[0]

    def showers(self, numbers: range) -> dict[str, np.ndarray]:
        rows = [self._shower(number) for number in numbers]
        return {name: np.array([row[name] for row in rows], np.float32) for name in rows[0]}

    def _shower(self, number: int) -> dict[str, np.ndarray | float]:
        random = np.random.default_rng([self._seed, number])
        self._engine.seed(random)
        energy, theta, phi = draw(self._gun, random)
        if self._barrel:
            shower = self._engine.shoot(self._pdg, energy, np.zeros(3), direction(math.pi / 2 - theta, phi))
            return {**_barrel_columns(shower, self._barrel, phi), "theta": theta, "phi": phi, "true_energy": energy}
        start = np.array([0, 0, -N_LAYERS * self._layers.pitch / 2 - STANDOFF])
        [(layer, deposit)] = self._engine.shoot(self._pdg, energy, start, direction(theta, phi)).deposits
        return {"layer_energy": np.bincount(layer, deposit, N_LAYERS), "theta": theta, "true_energy": energy}


def _barrel_columns(shower: Shower, barrel: BarrelLayout, phi: float) -> dict[str, np.ndarray]:
    """Sums over all modules, and over each of the two whose normals lie on either side of the particle."""
    [(key, deposit)] = shower.deposits
    cells = barrel.cells(key)
    is_hit = deposit >= HIT_THRESHOLD * barrel.sandwich.silicon
    nth = (cells.module - math.floor(phi * barrel.sides / (2 * math.pi))) % barrel.sides

    def per_module(values: np.ndarray) -> np.ndarray:
        return np.bincount(nth * N_LAYERS + cells.layer, values, 2 * N_LAYERS)[: 2 * N_LAYERS]

    energy, moment = per_module(deposit), per_module(deposit * np.hypot(*cells.position[:, :2].T))
    return {
        "layer_energy": np.bincount(cells.layer, deposit, N_LAYERS),
        "layer_hits": np.bincount(cells.layer, is_hit, N_LAYERS),
        "module_energy": energy,
        "module_hits": per_module(is_hit),
        "module_radius": moment / np.where(energy > 0, energy, 1),
    }
