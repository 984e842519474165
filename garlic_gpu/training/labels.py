"""What each peak, candidate and link of preset `best` should have been taken for."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.spatial import KDTree

from garlic_gpu.evaluation.truth import CHARGED_HADRON, OTHER, PHOTON, Truth, leading_particle
from garlic_gpu.networks import Source
from garlic_gpu.stages import axes
from garlic_gpu.stages.index import DEPTH, UZ, Index
from garlic_gpu.stages.peaks import SHOWER_X0, START_X0, Peaks, depth_weight

MIN_PHOTON_GEV = 0.08
MIN_TOWER_SHARE = 0.25
ON_AXIS = 0.007
"""A peak stands for a photon within this angle of its shower's axis, rad."""


@dataclass(frozen=True)
class PeakTruth:
    deposit: scipy.sparse.csr_array
    """Indexed hits x particles."""
    is_photon: np.ndarray
    """For each particle: a photon, or what a photon turned into unseen by the tracker."""
    axis: np.ndarray
    """For each photon, the direction of its shower's core."""
    photon: np.ndarray
    """For each peak, the photon that it could stand for, or -1."""
    height: np.ndarray
    """That photon's energy in the peak's tower."""
    lead: np.ndarray
    """The particle that gave most to the peak's tower."""


def _shower_axes(directions: np.ndarray, deposit: scipy.sparse.csr_array, is_photon: np.ndarray) -> np.ndarray:
    """By a mean that gives distant hits less and less weight."""
    links = deposit.tocoo()
    kept = is_photon[links.col]
    particle, energy, seen = links.col[kept], links.data[kept], directions[links.row[kept]]
    weight = energy
    for width in (0.05, 0.01, 0.004, 0.004):
        axis = np.column_stack([np.bincount(particle, weight * column, len(is_photon)) for column in seen.T])
        axis = axis / np.maximum(np.linalg.norm(axis, axis=1, keepdims=True), 1e-300)
        weight = energy / (1 + np.sum((seen - axis[particle]) ** 2, axis=1) / width**2) ** 2
    return axis


def label_peaks(index: Index, peaks: Peaks, truth: Truth, order: np.ndarray) -> PeakTruth:
    deposit, depth = truth.deposit[order], index.hits[:, DEPTH]
    is_photon = (truth.kind == PHOTON) & ~truth.tracked & (truth.deposited > MIN_PHOTON_GEV)
    axis = _shower_axes(index.hits[:, : UZ + 1], deposit, is_photon)
    weight = depth_weight(depth, START_X0) + 0.3 * depth_weight(depth, SHOWER_X0)
    in_tower = scipy.sparse.csr_array((weight, (peaks.tower, np.arange(len(index)))), shape=(len(index), len(index)))
    held = in_tower[peaks.top] @ deposit

    links = held.tocoo()
    on_axis = np.linalg.norm(axis[links.col] - peaks.axes[links.row, axes.DX : axes.DZ + 1], axis=1) < ON_AXIS
    fit = is_photon[links.col] & on_axis & (links.data >= MIN_TOWER_SHARE * held.sum(axis=1)[links.row])
    of_photons = scipy.sparse.csr_array((links.data[fit], (links.row[fit], links.col[fit])), shape=held.shape)
    height = np.zeros(len(peaks.top))
    np.maximum.at(height, links.row[fit], links.data[fit])
    return PeakTruth(deposit, is_photon, axis, leading_particle(of_photons), height, leading_particle(held))


def one_per_photon(photon: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Whether each row has the highest merit of those that could stand for its photon."""
    order = np.argsort(-merit, kind="stable")
    chosen = np.zeros(len(photon), bool)
    chosen[order[np.unique(photon[order], return_index=True)[1]]] = True
    return chosen & (photon >= 0)


def peak_sources(peaks: PeakTruth, truth: Truth) -> np.ndarray:
    kind, lead = truth.kind_of(peaks.lead), peaks.lead
    tests = {
        Source.PHOTON_AXIS: one_per_photon(peaks.photon, peaks.height),
        Source.ELECTRON: (lead >= 0) & (np.abs(truth.pdg[lead]) == 11) & ~peaks.is_photon[lead],
        Source.PHOTON_HALO: kind == PHOTON,
        Source.CHARGED: np.isin(kind, (CHARGED_HADRON, OTHER)),
    }
    return np.select(list(tests.values()), list(tests), Source.NEUTRAL)


def owners(peaks: PeakTruth, truth: Truth, photon: np.ndarray, is_real: np.ndarray) -> np.ndarray:
    """For each particle, the real candidate that should get its hits, or -1.

    A photon with no candidate of its own goes to one on top of it: better merged than lost.
    """
    owner = np.full(len(truth.pdg), -1)
    real = np.flatnonzero(is_real)
    owner[photon[real]] = real
    orphans = np.flatnonzero(peaks.is_photon & (owner < 0))
    places = np.column_stack([peaks.axis, truth.event])
    distance, nearest = KDTree(places[photon[real]]).query(places[orphans], distance_upper_bound=ON_AXIS)
    owner[orphans[np.isfinite(distance)]] = real[nearest[np.isfinite(distance)]]
    return owner
