"""`simulate`: from what a user asks for to a job."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from garlic_gpu.detector.description import Detector, load_detector
from garlic_gpu.errors import ConfigError
from garlic_gpu.leakage.layers import PAPER_BARREL, PAPER_STACK, ThinLayers
from garlic_gpu.leakage.ranges import Spread, parse_range
from garlic_gpu.simulation.driver import run_job
from garlic_gpu.simulation.job import Gun, Jets, Job

PAPER_GEOMETRIES = {"stack": PAPER_STACK, "barrel": PAPER_BARREL}
Z_MASS = 91.2
RIM = 3.0  # Moliere radii between the default gun's aim and the endcap's hole


def simulate(
    output: str | Path,
    detector: str | Path | Detector | ThinLayers = "stack",
    *,
    events: int = 100,
    particle: str | None = None,
    energy: Spread | None = None,
    log_energy: bool = False,
    theta: Spread | None = None,
    phi: Spread | None = None,
    jets: bool = False,
    tungsten: float | None = None,
    silicon: float | None = None,
    gap: float | None = None,
    seed: int = 1,
    commands: Sequence[str] = (),
    workers: int | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Path:
    """Simulate `events` with Geant4 and write them to the Parquet file `output`.

    `detector` is "stack" or "barrel", which give a layer table, or a detector's name or description, which gives a
    hit table with truth. `energy` (GeV), `theta` and `phi` (rad) are each a value or a range, also as text such as
    "20:300" or "0:50deg". `tungsten`, `silicon` and `gap` (mm) change the stack's or barrel's layers.
    `commands` go to Geant4, whose FTFP_BERT is otherwise left as it is.
    An interrupted call resumes when it is repeated.
    """
    geometry = _geometry(detector, {"tungsten": tungsten, "silicon": silicon, "gap": gap})
    if jets:
        if log_energy or (particle, theta, phi) != (None, None, None):
            raise ConfigError("jets take an energy alone: particle, log-energy, theta and phi belong to the gun")
        low, high = parse_range(energy, "energy") or (Z_MASS, Z_MASS)
        if low != high:
            raise ConfigError("jets take one centre-of-mass energy, not a range")
        source: Gun | Jets = Jets.checked({"energy": low}, "jets")
    elif energy is None:
        raise ConfigError("give the gun an energy in GeV, such as 50 or 20:300, or ask for jets")
    else:
        is_flat = isinstance(geometry, ThinLayers) and geometry.shape == "stack"
        gun = {
            "particle": particle or ("e-" if isinstance(geometry, ThinLayers) else "gamma"),
            "energy": parse_range(energy, "energy"),
            "log_energy": log_energy,
            "theta": parse_range(theta, "theta") or _acceptance(geometry),
            "phi": parse_range(phi, "phi") or (0, 0 if is_flat else 2 * math.pi),
        }
        source = Gun.checked(gun, "the gun")
    job = {"geometry": geometry, "source": source, "seed": seed, "commands": commands}
    return run_job(Job.checked(job, "simulate"), events, output, workers, overwrite, progress)


def _geometry(detector: Any, thicknesses: dict[str, float | None]) -> ThinLayers | Detector:
    changes = {name: value for name, value in thicknesses.items() if value is not None}
    layers = detector if isinstance(detector, ThinLayers) else PAPER_GEOMETRIES.get(str(detector).lower())
    if layers:
        return ThinLayers.checked({**layers.model_dump(), **changes}, f"the {layers.shape}")
    if changes:
        raise ConfigError(f"{' and '.join(changes)} can be set for the stack and the barrel; edit a detector's file")
    return load_detector(detector)


def _acceptance(geometry: ThinLayers | Detector) -> tuple[float, float]:
    if isinstance(geometry, ThinLayers):
        return 0, 0
    least = math.atan2(geometry.endcap.hole_radius + RIM * geometry.moliere_radius, geometry.endcap.z)
    return least, math.pi - least
