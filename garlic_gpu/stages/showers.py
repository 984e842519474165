"""A candidate's shower as its shares of the hits make it: its shape, its layer profile and its position."""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import first, i64, sqrt, square, stride
from garlic_gpu.detector.geometry import GEV_PER_MIP, squared, transverse_axes, unit
from garlic_gpu.stages import surroundings as peak
from garlic_gpu.stages.axes import DX, DY, DZ, EVENT, Z
from garlic_gpu.stages.index import DEPTH, DISTANCE, ENERGY, MIPS, PSEUDO_LAYER, UX, UY, UZ, Index
from garlic_gpu.stages.links import Candidates, Links
from garlic_gpu.stages.peaks import SHOWER_X0, depth_weight
from garlic_gpu.stages.sharing import Shares, share_of
from garlic_gpu.stages.surroundings import RINGS, SLICES, moliere_scale, ring_of, slice_of

AMPLITUDES = 6
TOTAL_MIPS, N_HITS, SURE_MIPS, UNRIVALLED_MIPS, DOUBT, INCIDENCE, BEHIND_GAP, MINOR, MAJOR, DRIFT, OFFSET = range(11)
BY_RING = 11  # these four are in tenths of the total
BY_SLICE = BY_RING + RINGS
CORE_BY_SLICE = BY_SLICE + SLICES
BY_AMPLITUDE = CORE_BY_SLICE + SLICES
HITS_BY_AMPLITUDE = BY_AMPLITUDE + AMPLITUDES
N_FEATURES = HITS_BY_AMPLITUDE + AMPLITUDES
COUNTING = [N_HITS, *range(BY_AMPLITUDE, N_FEATURES)]
"""The features that tell how many hits the energy is divided into."""
RIVAL_FEATURES = 8


@dataclass(frozen=True)
class Showers:
    features: Array
    position: Array
    energy: Array
    """The sum of the shares, GeV, over the response that the description leads one to expect."""
    layer_energy: Array
    """GeV in each pseudo-layer; those beyond the number of layers count as the last."""


def _amplitude(mips: float) -> int:
    return i64(mips > 1.5) + i64(mips > 3.0) + i64(mips > 7.0) + i64(mips > 20.0) + i64(mips > 80.0)


@kernel
def _measure(
    n: int,
    hits: Array,
    tags: Array,
    geometry: Array,
    axes: Array,
    starts: Array,
    hit: Array,
    odds: Array,
    belief: Array,
    totals: Array,
    features: Array,
    positions: Array,
    layers: Array,
) -> None:
    per_mip = 1.0 / geometry[GEV_PER_MIP]
    for c in range(first(), n, stride()):
        if belief[c] == 0.0:
            continue
        ax, ay, bx, by, bz = transverse_axes(axes[c, DX], axes[c, DY], axes[c, DZ])
        scale = moliere_scale(geometry, axes, c)
        total, n_hits, sure, unrivalled, doubt = 1e-6, 0.0, 0.0, 0.0, 0.0
        sum_a, sum_b, sum_d, aa, ab, bb, ad, bd, dd = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        axial, axis_a, axis_b, distance = 1e-9, 0.0, 0.0, 0.0
        for link in range(i64(starts[c]), i64(starts[c + 1])):
            i = i64(hit[link])
            share = share_of(odds, belief, totals, link, c, i)
            whole = hits[i, ENERGY] * per_mip
            mips = share * whole
            a = (hits[i, UX] * ax + hits[i, UY] * ay) * scale
            b = (hits[i, UX] * bx + hits[i, UY] * by + hits[i, UZ] * bz) * scale
            depth = hits[i, DEPTH]
            total, n_hits, sure = total + mips, n_hits + share, sure + (whole if share > 0.5 else 0.0)
            unrivalled += whole * odds[link] / (1.0 + odds[link])
            doubt += whole * mips * (1.0 - share)
            sum_a, sum_b, sum_d = sum_a + mips * a, sum_b + mips * b, sum_d + mips * depth
            aa, ab, bb = aa + mips * a * a, ab + mips * a * b, bb + mips * b * b
            ad, bd, dd = ad + mips * a * depth, bd + mips * b * depth, dd + mips * depth * depth
            # The narrow early core fixes the axis.
            weight = mips * depth_weight(depth, SHOWER_X0) / square(1.0 + 4.0 * (a * a + b * b))
            axial, axis_a, axis_b = axial + weight, axis_a + weight * a, axis_b + weight * b
            distance += mips * hits[i, DISTANCE]
            ring = ring_of(a * a + b * b)
            features[c, BY_RING + ring] += mips
            features[c, BY_SLICE + slice_of(depth)] += mips
            features[c, CORE_BY_SLICE + slice_of(depth)] += mips if ring < 2 else 0.0
            features[c, BY_AMPLITUDE + _amplitude(hits[i, MIPS])] += mips
            features[c, HITS_BY_AMPLITUDE + _amplitude(hits[i, MIPS])] += share
            layer = min(i64(tags[i, PSEUDO_LAYER]), layers.shape[1] - 1)
            layers[c, layer] += share * hits[i, ENERGY]

        for k in range(BY_RING, HITS_BY_AMPLITUDE):
            features[c, k] *= 10.0 / total
        for k in range(HITS_BY_AMPLITUDE, N_FEATURES):
            features[c, k] *= 100.0 / total
        sum_a, sum_b, sum_d = sum_a / total, sum_b / total, sum_d / total
        aa, ab, bb = aa / total - sum_a * sum_a, ab / total - sum_a * sum_b, bb / total - sum_b * sum_b
        spread = sqrt(0.25 * (aa - bb) * (aa - bb) + ab * ab)
        drift = sqrt(squared(ad / total - sum_a * sum_d, bd / total - sum_b * sum_d, 0.0))
        features[c, TOTAL_MIPS] = total
        features[c, N_HITS] = n_hits
        features[c, SURE_MIPS] = sure / total
        features[c, UNRIVALLED_MIPS] = unrivalled / total
        features[c, DOUBT] = 10.0 * sqrt(max(doubt, 0.0)) / total
        features[c, MINOR] = 10.0 * sqrt(max(0.5 * (aa + bb) - spread, 0.0))
        features[c, MAJOR] = 10.0 * sqrt(max(0.5 * (aa + bb) + spread, 0.0))
        features[c, DRIFT] = 100.0 * drift / (max(dd / total - sum_d * sum_d, 0.0) + 0.5)
        features[c, OFFSET] = 10.0 * sqrt(sum_a * sum_a + sum_b * sum_b)
        a, b = axis_a / (axial * scale), axis_b / (axial * scale)
        ux, uy, uz = unit(axes[c, DX] + a * ax + b * bx, axes[c, DY] + a * ay + b * by, axes[c, DZ] + b * bz)
        distance = max(distance / total, 1.0)
        positions[c, 0], positions[c, 1], positions[c, 2] = ux * distance, uy * distance, uz * distance


def measure_showers(index: Index, candidates: Candidates, links: Links, shares: Shares) -> Showers:
    """Candidates that are not believed at all are left at zero."""
    device, xp, n = index.device, index.device.xp, len(candidates)
    features, positions = xp.zeros((n, N_FEATURES), np.float32), xp.zeros((n, 3))
    layers = xp.zeros((n, index.detector.n_layers), np.float32)
    shared = links.starts, links.hit, shares.odds, shares.belief, shares.totals
    _measure(device, n, index.hits, index.tags, index.geometry, candidates.axes, *shared, features, positions, layers)
    features[:, INCIDENCE] = candidates.surroundings[:, peak.INCIDENCE]
    features[:, BEHIND_GAP] = candidates.surroundings[:, peak.BEHIND_GAP]
    energy = features[:, TOTAL_MIPS].astype(np.float64) * index.detector.barrel.gev_per_mip[0]
    return Showers(features, positions, energy / _known_response(index, candidates.axes), layers)


def _known_response(index: Index, axes: Array) -> Array:
    """What a network cannot tell from a shower: the calibration of its part, and whether gaps were filled."""
    barrel, endcap = index.detector.barrel, index.detector.endcap
    in_endcap = abs(axes[:, Z]) > endcap.z - 1e-3
    part = index.device.xp.where(in_endcap, endcap.photon_response, barrel.photon_response)
    return part * index.gain[axes[:, EVENT].astype(np.int32)]


def _describe_rival(scores: Array, energies: Array, rival: int, apart2: float, rivals: Array, c: int, at: int) -> None:
    if rival >= 0:
        rivals[c, at] = 10.0 / (sqrt(apart2) + 0.1)
        rivals[c, at + 1] = 10.0 * energies[rival]
        rivals[c, at + 2] = scores[rival] / (1.001 - scores[rival])


@kernel
def _find_rivals(n: int, geometry: Array, axes: Array, scores: Array, energies: Array, rivals: Array) -> None:
    for c in range(first(), n, stride()):
        scale2 = square(moliere_scale(geometry, axes, c))
        stronger, weaker = -1, -1
        to_stronger, to_weaker = 36.0, 36.0
        other = c
        while other > 0 and axes[other - 1, EVENT] == axes[c, EVENT]:
            other -= 1
        while other < n and axes[other, EVENT] == axes[c, EVENT]:
            apart2 = squared(
                axes[other, DX] - axes[c, DX], axes[other, DY] - axes[c, DY], axes[other, DZ] - axes[c, DZ]
            )
            apart2 *= scale2
            if scores[other] > scores[c] or (scores[other] == scores[c] and other < c):
                if apart2 < to_stronger:
                    stronger, to_stronger = other, apart2
            elif other != c and apart2 < to_weaker:
                weaker, to_weaker = other, apart2
            other += 1
        rivals[c, 0] = scores[c] / (1.001 - scores[c])
        rivals[c, 1] = 10.0 * energies[c]
        _describe_rival(scores, energies, stronger, to_stronger, rivals, c, 2)
        _describe_rival(scores, energies, weaker, to_weaker, rivals, c, 5)


def identity_features(index: Index, candidates: Candidates, showers: Showers) -> Array:
    """All that is known of a candidate: its surroundings, its shower, and its nearest stronger and weaker rivals."""
    xp = index.device.xp
    rivals = xp.zeros((len(candidates), RIVAL_FEATURES), np.float32)
    _find_rivals(
        index.device, len(candidates), index.geometry, candidates.axes, candidates.score, candidates.energy, rivals
    )
    return xp.concatenate([candidates.surroundings, showers.features, rivals], axis=1)
