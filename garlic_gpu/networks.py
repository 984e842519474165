"""The networks of a photon model, applied to the stages' columns on the device that holds them.

Each is a perceptron on log(1 + features), with the inputs' standardisation folded into its first layer.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from itertools import product

import numpy as np
import torch
from torch import Tensor

from garlic_gpu.compute import Array, Device
from garlic_gpu.detector.description import Detector
from garlic_gpu.leakage.profile import profile_features
from garlic_gpu.models.network import GPU_BLOCK, infer
from garlic_gpu.stages import showers as shower
from garlic_gpu.stages.observables import TRACK_DISTANCE
from garlic_gpu.stages.sharing import MAX_LOG_ODDS
from garlic_gpu.stages.showers import Showers

ENERGY_CLASS_EDGES = (0.2, 0.5, 1.0, 3.0, 10.0)
NEAR_TRACK_MM = 100.0
PAPER_CLASSES = [f"paper_{side}_{k}" for side, k in product(("far", "near"), range(len(ENERGY_CLASS_EDGES) + 1))]
OBSERVABLE_SCALES = (30.0, 1.0, 3.0, 200.0, 2.0, 2.0, 1.0, 0.3, 10.0)
"""They bring each observable to where log(1 + x) bends."""
CALIBRATION_GEV = np.geomspace(0.1, 300.0, 9)
Layers = list[tuple[Tensor, Tensor]]


class Source(IntEnum):
    """What made a peak."""

    PHOTON_AXIS = 0
    PHOTON_HALO = 1
    ELECTRON = 2
    CHARGED = 3
    NEUTRAL = 4


def paper_class(xp: Array, observed: Array, energy: Array) -> Array:
    """Each cluster's place in PAPER_CLASSES."""
    energy_class = xp.searchsorted(xp.asarray(np.array(ENERGY_CLASS_EDGES)), energy, side="right")
    return energy_class + (observed[:, TRACK_DISTANCE] < NEAR_TRACK_MM) * (len(ENERGY_CLASS_EDGES) + 1)


def paper_features(xp: Array, observed: Array) -> Array:
    return observed * xp.asarray(np.array(OBSERVABLE_SCALES, np.float32))


def electron_features(xp: Array, observed: Array, energy: Array, momentum: Array) -> Array:
    momentum = xp.clip(momentum, 1e-3, 500.0)
    extra = xp.stack([energy / momentum, 10 * momentum, 10 * abs(energy - momentum) / xp.sqrt(momentum)], axis=1)
    return xp.concatenate([paper_features(xp, observed), extra.astype(np.float32)], axis=1)


def energy_rows(xp: Array, showers: Showers) -> Array:
    return xp.concatenate([showers.features, showers.layer_energy], axis=1)


def energy_inputs(rows: Tensor, layer_x0: Tensor) -> Tensor:
    """The shower's shape, and its layer profile as the leakage correction sees it."""
    shape, layer_energy = rows[:, : shower.N_FEATURES], rows[:, shower.N_FEATURES :]
    depth = layer_x0 / shape[:, shower.INCIDENCE, None].clamp(min=0.3)
    return torch.cat([shape.log1p(), profile_features(layer_energy, depth)], dim=1)


def corrected_energy(outputs: Tensor, measured: Tensor) -> tuple[Tensor, Tensor]:
    """The energy and its error from the regressor's outputs, which only scale what was measured."""
    energy = measured * (0.7 * (outputs[:, 0] / 3).tanh()).exp()
    return energy, (0.03 * energy + 1e-4 * energy * energy).sqrt() * (1.5 * (outputs[:, 1] / 3).tanh()).exp()


class Networks:
    def __init__(self, device: Device, detector: Detector, tensors: Mapping[str, np.ndarray]) -> None:
        self._device = device
        self._layers: dict[str, Layers] = {}
        for name in sorted(name for name in tensors if name.endswith(".weight")):
            weight, bias = tensors[name].T, tensors[name.removesuffix("weight") + "bias"]
            # With a ragged number of outputs, a matrix product rounds a row differently by its place in the block.
            spare = -len(bias) % 16 if len(bias) > 1 else 0
            weight, bias = np.ascontiguousarray(np.pad(weight, ((0, 0), (0, spare)))), np.pad(bias, (0, spare))
            layer = torch.tensor(weight, device=device.name), torch.tensor(bias, device=device.name)
            self._layers.setdefault(name.split(".")[0], []).append(layer)
        self.layer_x0 = torch.tensor(np.cumsum(detector.barrel.layer_x0), dtype=torch.float32, device=device.name)
        self._calibration = tensors.get("calibration", np.ones(len(CALIBRATION_GEV)))
        self._error_scale = tensors.get("error_scale", np.ones(1)).item()

    def perceptron(self, name: str, inputs: Tensor) -> Tensor:
        *hidden, (last_weight, last_bias) = self._layers[name]
        for weight, bias in hidden:
            inputs = torch.addmm(bias, inputs, weight).relu_()
        return torch.addmm(last_bias, inputs, last_weight)

    def _apply(self, network: Callable[[Tensor], Tensor], rows: Array, *blocks: int) -> Array:
        return self._device.xp.from_dlpack(infer(network, self._device.to_torch(rows), *blocks))

    def _probability(self, name: str, features: Array, block: int) -> Array:
        def network(rows: Tensor) -> Tensor:
            return self.perceptron(name, rows.log1p())[:, 0].sigmoid()

        return self._apply(network, features, block).astype(np.float64)

    def paper_score(self, observed: Array, energy: Array) -> Array:
        """All twelve run side by side, so that a GPU need not stop to sort clusters into classes."""
        xp, nets = self._device.xp, [self._layers[name] for name in PAPER_CLASSES]
        stacked = [[torch.stack(part) for part in zip(*layer, strict=True)] for layer in zip(*nets, strict=True)]

        def network(rows: Tensor) -> Tensor:
            rows = rows.log1p().expand(len(nets), -1, -1)
            for depth, (weight, bias) in enumerate(stacked):
                rows = torch.baddbmm(bias[:, None], rows.relu_() if depth else rows, weight)
            return rows[:, :, 0].T.sigmoid()

        scores = self._apply(network, paper_features(xp, observed), 256)
        return scores[xp.arange(len(scores)), paper_class(xp, observed, energy)].astype(np.float64)

    def peak_score(self, surroundings: Array, inner_energy: Array) -> tuple[Array, Array]:
        """The probability that each peak is a photon's axis, and that photon's energy."""

        def network(rows: Tensor) -> Tensor:
            outputs = self.perceptron("peak", rows.log1p())
            score = outputs[:, : len(Source)].softmax(dim=1)[:, Source.PHOTON_AXIS]
            return torch.stack([score, outputs[:, len(Source)].clamp(-3, 3).exp()], dim=1)

        outputs = self._apply(network, surroundings, 512).astype(np.float64)
        return outputs[:, 0], outputs[:, 1] * inner_energy

    def link_odds(self, features: Array) -> Array:
        def network(rows: Tensor) -> Tensor:
            return self.perceptron("link", rows.log1p())[:, 0].clamp_(-MAX_LOG_ODDS, MAX_LOG_ODDS).exp_()

        # There are about two links to a hit, and each block costs a GPU's host the same.
        return self._apply(network, features, 2048, 16 * GPU_BLOCK)

    def photon_score(self, features: Array) -> Array:
        return self._probability("identity", features, 128)

    def electron_score(self, features: Array) -> Array:
        return self._probability("electron", features, 256)

    def energy(self, rows: Array, measured: Array) -> tuple[Array, Array]:
        """Each photon's energy and its error."""

        def network(rows: Tensor) -> Tensor:
            outputs = self.perceptron("energy", energy_inputs(rows[:, 1:], self.layer_x0))
            return torch.stack(corrected_energy(outputs, rows[:, 0]), dim=1)

        xp = self._device.xp
        rows = xp.concatenate([measured.astype(np.float32)[:, None], rows], axis=1)
        outputs = self._apply(network, rows, 512).astype(np.float64)
        knots = xp.asarray(np.log(CALIBRATION_GEV)), xp.asarray(self._calibration.astype(np.float64))
        scale = xp.interp(xp.log(outputs[:, 0] + 1e-9), *knots)
        return outputs[:, 0] * scale, outputs[:, 1] * scale * self._error_scale
