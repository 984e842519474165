"""Longitudinal shower profiles, batched on any device. Each row is treated alone."""

from typing import NamedTuple

import torch

FEATURE_NAMES = (
    "mean_depth",
    "depth_spread",
    "depth_skew",
    "maximum_depth",
    "start_depth",
    "last_layers_share",
    "last_layer_share",
    "fit_a",
    "fit_b",
    "fit_tail",
    "total_depth",
)
MAXIMUM_WINDOW = 3
LAST_LAYERS = 6
DEPTH_UNIT = 10.0  # X0; brings the features near 1
# A weak pull towards a typical shower keeps the fit defined for profiles of one or two layers.
_TYPICAL_A, _TYPICAL_B, _PRIOR = 3.0, 0.5, 1e-5
_GREATEST_STEP = 20.0
_LEAST_DEPTH = 0.05
_TINY = 1e-30


class GammaFit(NamedTuple):
    """f(t) = C t^a exp(-b t), with one row of parameters per shower."""

    log_c: torch.Tensor
    a: torch.Tensor
    b: torch.Tensor

    def __call__(self, depth: torch.Tensor) -> torch.Tensor:
        depth = depth.clamp(min=_LEAST_DEPTH)
        return torch.exp(self.log_c + self.a * depth.log() - self.b * depth)


def fit_gamma(density: torch.Tensor, depth: torch.Tensor, refinements: int = 0) -> GammaFit:
    """Fit `density` [n, L] at `depth` ([L] or [n, L]) in closed form.

    ln f is linear in ln C, a and b. A layer's sampling variance grows as its energy, so its logarithm gets the
    energy as its weight, and an empty layer none. That favours upward fluctuations: each refinement is a
    Gauss-Newton step, with the fit as the weight, towards the curve whose sum is the layers' sum.
    """
    depth = depth.clamp(min=_LEAST_DEPTH)
    fit = _weighted_fit(density, density.clamp(min=_TINY).log(), depth)
    for _ in range(refinements):
        curve = torch.minimum(fit(depth), 2 * density.amax(1, keepdim=True))
        step = (density / curve.clamp(min=_TINY) - 1).clamp(max=_GREATEST_STEP)
        fit = _weighted_fit(curve, curve.clamp(min=_TINY).log() + step, depth)
    return fit


def _weighted_fit(weight: torch.Tensor, log_density: torch.Tensor, depth: torch.Tensor) -> GammaFit:
    total = weight.sum(1, keepdim=True)
    weight = weight / total.clamp(min=_TINY)

    def total_of(values: torch.Tensor) -> torch.Tensor:
        return values.sum(1, keepdim=True)

    columns = depth.log(), -depth, log_density
    u0, v0, y0 = (total_of(weight * column) for column in columns)
    u, v, y = columns[0] - u0, columns[1] - v0, columns[2] - y0
    weighted_u, weighted_v = weight * u, weight * v
    uu, uv, vv = total_of(weighted_u * u) + _PRIOR, total_of(weighted_u * v), total_of(weighted_v * v) + _PRIOR
    uy, vy = total_of(weighted_u * y) + _PRIOR * _TYPICAL_A, total_of(weighted_v * y) + _PRIOR * _TYPICAL_B
    determinant = (uu * vv - uv * uv).clamp(min=_PRIOR**2)
    a, b = (uy * vv - vy * uv) / determinant, (vy * uu - uy * uv) / determinant
    return GammaFit(torch.where(total > 0, y0 - a * u0 - b * v0, -torch.inf), a, b)


def shower_maximum(layer_energy: torch.Tensor) -> torch.Tensor:
    """The first of the three consecutive layers that hold most, counted from 0."""
    return layer_energy.unfold(1, min(MAXIMUM_WINDOW, layer_energy.shape[1]), 1).sum(2).argmax(1)


def last_layers_share(layer_energy: torch.Tensor) -> torch.Tensor:
    """The paper's EL6: the share of the energy that is in the last six layers."""
    return layer_energy[:, -LAST_LAYERS:].sum(1) / layer_energy.sum(1).clamp(min=_TINY)


def profile_features(layer_energy: torch.Tensor, layer_x0: torch.Tensor) -> torch.Tensor:
    """Summaries [n, len(FEATURE_NAMES)] of each profile's shape, of order 1 and free of its energy scale.

    `layer_energy` [n, L] is calibrated: a layer behind a thicker absorber already counts for more.
    `layer_x0` [n, L] is each layer's depth along the shower, in X0.
    """
    share = layer_energy / layer_energy.sum(1, keepdim=True).clamp(min=_TINY)
    thickness = torch.diff(layer_x0, dim=1, prepend=torch.zeros_like(layer_x0[:, :1])).clamp(min=_LEAST_DEPTH)
    density = share / thickness

    mean = (share * layer_x0).sum(1)
    offset = layer_x0 - mean[:, None]
    second_moment = share * offset * offset
    spread = second_moment.sum(1).sqrt()
    skew = (second_moment * offset).sum(1) / (spread + 1) ** 3

    centre = (shower_maximum(density) + 1).clamp(max=share.shape[1] - 1)
    maximum = layer_x0.gather(1, centre[:, None])[:, 0]
    # The depth in front of the first 2% of the energy, with a soft edge so that it does not jump by layers.
    start = (thickness * (1 - share.cumsum(1) / 0.02).clamp(min=0)).sum(1)

    fit = fit_gamma(density, layer_x0)
    a, b, end = fit.a[:, 0].clamp(0, 30), fit.b[:, 0].clamp(0.05, 5), layer_x0[:, -1]
    tail = torch.special.gammaincc(a + 1, b * end)  # the fit's share of energy behind the last layer
    return torch.stack(
        [
            mean / DEPTH_UNIT,
            spread / DEPTH_UNIT,
            skew,
            maximum / DEPTH_UNIT,
            start / DEPTH_UNIT,
            last_layers_share(share).sqrt(),
            share[:, -1].sqrt(),
            a / DEPTH_UNIT,
            b,
            tail.sqrt(),
            end / DEPTH_UNIT,
        ],
        dim=1,
    )
