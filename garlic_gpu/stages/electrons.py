"""The electron veto (section 5.2): clusters grown from tracks, whose energy matches the momentum."""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import first, stride
from garlic_gpu.config import Config, Resolution
from garlic_gpu.detector import helix
from garlic_gpu.detector.geometry import THICKNESS
from garlic_gpu.stages.axes import AXIS_COLUMNS, EVENT, LENGTH, X
from garlic_gpu.stages.batch import run_holding
from garlic_gpu.stages.clusters import ENERGY, Clusters, places_in, renumber, sum_clusters
from garlic_gpu.stages.cores import build_cores
from garlic_gpu.stages.growth import grow
from garlic_gpu.stages.index import Index
from garlic_gpu.stages.tracks import Tracks

CORE_THICKNESSES = 1.5


@dataclass(frozen=True)
class Electrons:
    clusters: Clusters
    tracks: Array
    """For each cluster, its track's number in the batch."""


def energy_variance(energy: Array, resolution: Resolution) -> Array:
    return energy * (resolution.stochastic**2 + resolution.constant**2 * energy)


@kernel
def _seed_from_tracks(n: int, geometry: Array, helices: Array, offsets: Array, axes: Array) -> None:
    for t in range(first(), n, stride()):
        for column in range(6):
            axes[t, X + column] = helices[t, helix.X + column]
        axes[t, LENGTH] = helices[t, helix.REACHES] * CORE_THICKNESSES * geometry[THICKNESS]
        axes[t, EVENT] = run_holding(offsets, t)


def cluster_tracks(index: Index, tracks: Tracks, allowed: Array, config: Config) -> Clusters:
    """A cluster for each track, without hits unless its core could be an electron's."""
    device, settings, n = index.device, config.electron_veto, len(tracks.helices)
    axes = device.xp.empty((n, AXIS_COLUMNS))
    _seed_from_tracks(device, n, index.geometry, tracks.helices, tracks.offsets, axes)
    least = settings.min_core_fraction * tracks.helices[:, helix.MOMENTUM]
    cores = build_cores(index, axes, allowed, config.cores, start_mips=0.0, min_energies=least)
    return sum_clusters(index, grow(index, axes, cores, settings.growth, settings.radius_mm), n)


def keep_electrons(index: Index, clusters: Clusters, is_electron: Array) -> Electrons:
    chosen = index.device.select(is_electron & (clusters.rows[:, ENERGY] > 0))
    label = renumber(index.device, clusters.label, places_in(index.device, chosen, len(clusters)))
    return Electrons(sum_clusters(index, label, len(chosen)), chosen)


def find_electrons(index: Index, tracks: Tracks, config: Config) -> Electrons:
    settings, momentum = config.electron_veto, tracks.helices[:, helix.MOMENTUM]
    clusters = cluster_tracks(index, tracks, index.device.xp.ones(len(index), np.bool_), config)
    variance = energy_variance(momentum, config.resolution) + (settings.window_fraction * momentum) ** 2
    consistent = (clusters.rows[:, ENERGY] - momentum) ** 2 <= settings.window_sigmas**2 * variance
    return keep_electrons(index, clusters, consistent)
