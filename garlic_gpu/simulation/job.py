"""What to simulate. A job and an event's number decide that event, whatever the chunks and workers."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from garlic_gpu.detector.description import Detector
from garlic_gpu.leakage.layers import ThinLayers
from garlic_gpu.settings import Settings

Range = tuple[float, float]
MAX_ENERGY = 3000.0
MAX_INCIDENCE = {"stack": math.radians(70), "barrel": math.radians(45)}  # beyond these, showers leave by the sides
JET_ENERGIES = 20.0, MAX_ENERGY


class Gun(Settings):
    """One particle per event. Each range is (least, greatest)."""

    particle: str
    """Geant4's name, such as e-, gamma or pi+."""
    energy: Range
    """Kinetic, GeV."""
    log_energy: bool = False
    """Uniform in the energy's logarithm."""
    theta: Range
    """In a stack or barrel, uniform, from the layers' normal. In a detector, isotropic, from the beam axis."""
    phi: Range

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if not 0 < self.energy[0] <= self.energy[1] <= MAX_ENERGY:
            raise ValueError(f"energy must be above 0 and at most {MAX_ENERGY:g} GeV")
        if max(map(abs, self.phi)) > 2 * math.pi + 1e-3:
            raise ValueError("phi is in radians, within one turn of 0; write degrees as 30deg")
        return self


class Jets(Settings):
    """Pythia's e+ e- -> Z/gamma* -> u, d or s quarks, without initial-state radiation."""

    energy: float = Field(ge=JET_ENERGIES[0], le=JET_ENERGIES[1])
    """In the centre of mass, GeV."""


class Job(Settings):
    format_version: Literal[1] = 1
    geometry: ThinLayers | Detector
    source: Gun | Jets
    seed: int = Field(ge=0, lt=2**31)
    commands: tuple[str, ...] = ()
    """For Geant4, before it is initialised."""

    @model_validator(mode="after")
    def _check_source_fits(self) -> Self:
        thin = self.geometry if isinstance(self.geometry, ThinLayers) else None
        if isinstance(self.source, Jets):
            if thin:
                raise ValueError(f"jets need a described detector, not the {thin.shape}")
            return self
        limit = MAX_INCIDENCE[thin.shape] if thin else math.pi
        if self.source.theta[0] < 0 or self.source.theta[1] > limit + 1e-3:
            raise ValueError(
                f"theta must lie between 0 and {limit:.3f} rad ({math.degrees(limit):.0f}deg); write degrees as 30deg"
            )
        return self
