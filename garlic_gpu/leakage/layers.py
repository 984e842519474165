"""The calorimeters of the leakage paper: 60 thin layers, as a flat stack or as a barrel."""

from typing import Literal

from pydantic import Field

from garlic_gpu.settings import Settings

N_LAYERS = 60
BARREL_SIDES = 12
TUNGSTEN_X0, SILICON_X0, RESIN_X0 = 3.504, 93.66, 333.9  # mm


class ThinLayers(Settings):
    """The defaults are the paper's simple stack."""

    shape: Literal["stack", "barrel"] = "stack"
    tungsten: float = Field(default=2.24, ge=0.5, le=10)
    """Thickness of a thin absorber plate, mm."""
    silicon: float = Field(default=0.32, ge=0.05, le=2)
    """Thickness of a sensor, mm."""
    gap: float = Field(default=0.0, ge=0, le=10)
    """Further space in each layer, filled with resin, half on each side of the sensor, mm."""

    @property
    def pitch(self) -> float:
        return self.tungsten + self.silicon + self.gap

    @property
    def layer_x0(self) -> float:
        return self.tungsten / TUNGSTEN_X0 + self.silicon / SILICON_X0 + self.gap / RESIN_X0

    def __str__(self) -> str:
        gap = f", {self.gap:g} mm resin" if self.gap else ""
        return f"a {self.shape} of {self.tungsten:g} mm tungsten{gap} and {self.silicon:g} mm silicon"


PAPER_STACK = ThinLayers()
PAPER_BARREL = ThinLayers(shape="barrel", gap=1.19)  # SiD's pitch of 3.75 mm
