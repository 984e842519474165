"""An N+M design: a view of the 60 thin layers."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from garlic_gpu.errors import ConfigError
from garlic_gpu.leakage.layers import N_LAYERS
from garlic_gpu.leakage.profile import fit_gamma

Filling = Literal["fit", "neighbours"]
LEAST_LAYERS = 6
FIT_REFINEMENTS = 2


@dataclass(frozen=True)
class Design:
    """`thin` layers that are all read, then `thick` pairs of which the second is read."""

    thin: int
    thick: int

    def __post_init__(self) -> None:
        if self.thin < 1 or self.thick < 0 or self.thin + self.thick < LEAST_LAYERS or self.depth > N_LAYERS:
            raise ConfigError(
                f"no design {self}: N+M needs a thin layer, at least {LEAST_LAYERS} layers in all, "
                f"and N + 2M at most {N_LAYERS}"
            )

    @classmethod
    def parse(cls, design: "str | Design") -> "Design":
        if isinstance(design, Design):
            return design
        if not (numbers := re.fullmatch(r"\s*(\d{1,9})\s*\+\s*(\d{1,9})\s*", str(design))):
            raise ConfigError(f"no design '{design}': write the numbers of thin and thick layers, as in 16+8")
        return cls(*map(int, numbers.groups()))

    def __str__(self) -> str:
        return f"{self.thin}+{self.thick}"

    @property
    def depth(self) -> int:
        """In thin layers."""
        return self.thin + 2 * self.thick

    @property
    def read(self) -> np.ndarray:
        """The layers that have silicon, counted from 0."""
        return np.r_[: self.thin, self.thin + 1 : self.depth : 2]

    @property
    def weights(self) -> np.ndarray:
        """The thin layers' worth of tungsten in front of each read layer."""
        return np.diff(self.read, prepend=-1).astype(np.float32)

    @property
    def floor(self) -> "Design":
        """The same sampling through all the layers, from which nothing leaks."""
        return Design(self.thin, (N_LAYERS - self.thin) // 2) if self.thick else Design(N_LAYERS, 0)

    def cost(self, silicon_share: float) -> float:
        """Materials, relative to 20+10, of whose cost silicon has the given share and tungsten the rest."""
        silicon, tungsten = len(self.read) / len(NOMINAL.read), self.depth / NOMINAL.depth
        return silicon_share * silicon + (1 - silicon_share) * tungsten

    def fill(self, read_values: torch.Tensor, filling: Filling = "fit") -> torch.Tensor:
        """All layers [n, depth] from the read ones [n, thin + thick]."""
        read = torch.as_tensor(self.read, device=read_values.device)
        unread = read[self.thin :] - 1
        filled = read_values.new_empty(len(read_values), self.depth)
        filled[:, read] = read_values
        if filling == "neighbours":
            filled[:, unread] = (read_values[:, self.thin - 1 : -1] + read_values[:, self.thin :]) / 2
        elif filling == "fit":
            fit = fit_gamma(read_values, (read + 1).to(read_values.dtype), FIT_REFINEMENTS)
            # A profile of a few scattered layers can send the curve anywhere between them.
            filled[:, unread] = torch.minimum(fit((unread + 1).to(filled.dtype)), 2 * read_values.amax(1, keepdim=True))
        else:
            raise ConfigError(f"no filling '{filling}': give fit or neighbours")
        return filled

    def view(self, layer_values: np.ndarray, filling: Filling = "fit", device: str = "cpu") -> np.ndarray:
        """What this design makes of values [n, 60]: its own layers, with the unread ones filled."""
        return self.fill(torch.as_tensor(layer_values[:, self.read], device=device), filling).cpu().numpy()


IDEAL, NOMINAL, REDUCED = Design(60, 0), Design(20, 10), Design(16, 8)
