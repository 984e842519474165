"""Our own correction: each shower's incident energy and its error, from the layers that a design reads."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import nn
from torch.nn import functional

from garlic_gpu.atomic import atomic_write
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.leakage.committee import Committee
from garlic_gpu.leakage.design import Design
from garlic_gpu.leakage.layers import ThinLayers
from garlic_gpu.leakage.profile import FEATURE_NAMES, profile_features
from garlic_gpu.models.isolation import isolated
from garlic_gpu.models.network import GPU_BLOCK, infer
from garlic_gpu.models.store import SHIPPED, model_bytes, read_model
from garlic_gpu.settings import Settings

CORRECTION_UNIT = 0.05  # of the logarithm of the energy, per unit of the network's output
STOCHASTIC_TERM = 0.19  # of thin layers; the networks scale an error of this over the root of the energy
INPUT_LIMIT = 8.0  # standard deviations; keeps the output finite for a profile unlike any trained on
RANGE_ERRORS = 2.0  # an estimate this many errors past the range's end is still taken as inside it
ANGLE_TOLERANCE = 1e-3
CPU_BLOCK, UPLOAD_ROWS = 2048, 2 * GPU_BLOCK


class LeakageCard(Settings):
    format: Literal["leakage model"] = "leakage model"
    format_version: Literal[1] = 1
    package_version: str
    design: str
    layers: ThinLayers
    energy_range: tuple[PositiveFloat, PositiveFloat]
    """Where the model is valid, GeV. It was trained past both ends."""
    theta_range: tuple[float, float]
    sampling_fraction: PositiveFloat
    """Of the training showers, in all layers."""
    hidden: tuple[int, ...]
    members: int = Field(ge=1, le=64)
    n_showers: int
    seed: int

    @property
    def validity(self) -> str:
        return "{:g} to {:g} GeV and {:.0f} to {:.0f} degrees".format(*self.energy_range, *np.degrees(self.theta_range))


class Regressor(nn.Module):
    """Scales the weighted sum of the read layers. A committee gives the scale and, beside it, the error."""

    weights: torch.Tensor
    depth: torch.Tensor
    centre: torch.Tensor
    scale: torch.Tensor

    def __init__(self, card: LeakageCard) -> None:
        super().__init__()
        design = Design.parse(card.design)
        n_inputs = len(design.read) + len(FEATURE_NAMES) + 2
        self.committee = Committee([n_inputs, *card.hidden, 2], card.members, card.seed)
        self.linear = nn.Parameter(torch.zeros(card.members, n_inputs, 2))
        for name, values in {
            "weights": design.weights / card.sampling_fraction,
            "depth": (design.read + 1) * card.layers.layer_x0,
            "centre": np.zeros(n_inputs),
            "scale": np.ones(n_inputs),
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def describe(self, read_energy: torch.Tensor, theta: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The uncorrected energy, and the network's inputs, of which the last is that energy's logarithm."""
        calibrated = read_energy * self.weights
        raw = calibrated.sum(1, keepdim=True)
        features = profile_features(calibrated, self.depth / theta.cos()[:, None])
        divisor = raw.clamp(min=1e-6)
        # A layer that stands out from its neighbours has caught a rare large deposit, not a larger shower.
        roughness = torch.diff(read_energy, n=2, dim=1).abs() @ self.weights[1:-1, None] / divisor.sqrt()
        return raw[:, 0], torch.cat([calibrated / divisor, features, roughness, divisor.log()], 1)

    def outputs(self, inputs: torch.Tensor) -> torch.Tensor:
        """Each member's logarithms of the correction and of the error's factor."""
        standard = ((inputs - self.centre) / self.scale).clamp(-INPUT_LIMIT, INPUT_LIMIT)
        outputs = self.committee(standard) + standard @ self.linear
        # A layer's sampling variance grows with the tungsten in front of it; the networks learn only the rest.
        coarseness = inputs[..., : len(self.weights)] @ self.weights / self.weights[0]
        return outputs + functional.pad(coarseness.clamp(min=1).log()[..., None] / 2, (1, 0))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        """Energy and error [n, 2], from the read layers' energies followed by theta."""
        raw, inputs = self.describe(rows[:, :-1], rows[:, -1])
        correction, spread = self.outputs(inputs).mean(0).clamp(-20, 20).unbind(1)
        energy = raw * torch.exp(CORRECTION_UNIT * correction)
        return torch.stack([energy, STOCHASTIC_TERM * energy.sqrt() * spread.exp()], 1)


@dataclass(frozen=True)
class LeakageModel:
    card: LeakageCard
    network: Regressor
    sha256: str | None = None
    """Of the file that it came from."""

    @isolated()
    def estimate(self, read_energy: np.ndarray, theta: np.ndarray, device: str = "cpu") -> dict[str, np.ndarray]:
        """`energy`, `energy_error` and `in_range`, from the design's read layers [n, thin + thick]."""
        network = self.network.to(device)
        energy, error = result = np.empty((2, len(theta)), np.float32)
        for start in range(0, len(theta), UPLOAD_ROWS):
            some = slice(start, start + UPLOAD_ROWS)
            rows = torch.from_numpy(np.column_stack([read_energy[some], theta[some]])).to(device, torch.float32)
            result[:, some] = infer(network, rows, CPU_BLOCK).T.cpu().numpy()
        (low, high), (least, greatest) = self.card.energy_range, self.card.theta_range
        # The margin is capped, so that a wild profile's huge error cannot bring it inside.
        margin = RANGE_ERRORS * np.minimum(error, 0.1 * energy)
        in_range = (energy + margin >= low) & (energy - margin <= high)
        in_range &= (theta >= least - ANGLE_TOLERANCE) & (theta <= greatest + ANGLE_TOLERANCE)
        return {"energy": energy, "energy_error": error, "in_range": in_range}

    def save(self, path: str | Path) -> None:
        tensors = {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}
        with atomic_write(Path(path).expanduser()) as draft:
            draft.write_bytes(model_bytes(self.card, tensors))


@isolated()
def load_model(path: str | Path) -> LeakageModel:
    stored = read_model(Path(path).expanduser(), LeakageCard)
    try:
        network = Regressor(stored.card)
        network.load_state_dict({name: torch.tensor(values) for name, values in stored.tensors.items()})
    except (RuntimeError, ConfigError):
        raise InputError(f"{path} is damaged: its weights do not fit its card; train it again") from None
    return LeakageModel(stored.card, network, stored.sha256)


def shipped_path(design: Design) -> Path:
    return SHIPPED / f"leakage_{design.thin}_{design.thick}.safetensors"


@cache
def shipped_model(design: Design) -> LeakageModel:
    if not shipped_path(design).exists():
        names = sorted("+".join(path.stem.split("_")[1:]) for path in SHIPPED.glob("leakage_*.safetensors"))
        raise ConfigError(
            f"no model is shipped for design {design}, only for {' and '.join(names)}; "
            f"make one with `garlic-gpu leakage train --design {design}` and pass it with --model"
        )
    return load_model(shipped_path(design))
