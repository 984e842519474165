"""The stages in order, for one batch."""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array
from garlic_gpu.config import Config
from garlic_gpu.detector import helix
from garlic_gpu.networks import Networks, electron_features, energy_rows
from garlic_gpu.stages import clusters as cluster
from garlic_gpu.stages.clusters import Clusters, sum_clusters
from garlic_gpu.stages.cores import build_cores
from garlic_gpu.stages.cuts import passes_cuts
from garlic_gpu.stages.electrons import Electrons, cluster_tracks, energy_variance, find_electrons, keep_electrons
from garlic_gpu.stages.growth import grow
from garlic_gpu.stages.index import Index
from garlic_gpu.stages.links import Candidates, Links, link_hits
from garlic_gpu.stages.merging import merge
from garlic_gpu.stages.observables import observe
from garlic_gpu.stages.peaks import Peaks, find_peaks
from garlic_gpu.stages.photons import ENERGY, Scored, score_clusters
from garlic_gpu.stages.precluster import PreclusterMap, precluster
from garlic_gpu.stages.seeds import find_seeds
from garlic_gpu.stages.sharing import award_hits, share_hits
from garlic_gpu.stages.showers import identity_features, measure_showers
from garlic_gpu.stages.surroundings import INNER_MIPS, TRACK_REACH_MM, survey
from garlic_gpu.stages.tracks import Tracks, follow_tracks, veto_track_hits


@dataclass(frozen=True)
class Clustering:
    """What a preset found before identification. `best` vetoes nothing and has no pre-clusters."""

    seeds: Array
    clusters: Clusters
    electrons: Electrons
    vetoed: Array | None = None
    preclusters: PreclusterMap | None = None


@dataclass(frozen=True)
class Found:
    clustering: Clustering
    candidates: Scored | None
    """Before the cut on the score; `best` makes these only for `details`."""
    scored: Scored
    is_photon: Array


def paper_clusters(index: Index, tracks: Tracks, config: Config) -> Clustering:
    electrons = find_electrons(index, tracks, config)
    vetoed = veto_track_hits(index, tracks, config.track_veto) | (electrons.clusters.label >= 0)
    preclusters = precluster(index, ~vetoed, config.preclusters)
    seeds = find_seeds(index, preclusters, config.seeds)
    cores = build_cores(index, seeds, preclusters.label >= 0, config.cores, config.seeds.min_hit_mips)
    grown = sum_clusters(index, grow(index, seeds, cores, config.growth), len(seeds))
    clusters = merge(index, grown, passes_cuts(index, grown, tracks, config.cluster_cuts), config.merging)
    return Clustering(seeds, clusters, electrons, vetoed, preclusters)


def paper(index: Index, tracks: Tracks, config: Config, networks: Networks, details: bool) -> Found:
    clustering = paper_clusters(index, tracks, config)
    clusters = clustering.clusters
    position, energy = clusters.rows[:, : cluster.Z + 1], clusters.rows[:, cluster.ENERGY]
    score = networks.paper_score(observe(index, clusters, tracks), energy)
    error = index.device.xp.sqrt(energy_variance(energy, config.resolution))
    scored = score_clusters(index, clusters, tracks, position, energy, error, score)
    return Found(clustering, scored, scored, score >= config.min_score)


def propose(index: Index, tracks: Tracks, config: Config, networks: Networks) -> tuple[Peaks, Candidates, Links]:
    """All peaks, those that may be photons, and their links to hits."""
    trails = follow_tracks(index, tracks, TRACK_REACH_MM)
    peaks = find_peaks(index)
    surroundings = survey(index, peaks.axes, tracks, trails)
    score, energy = networks.peak_score(
        surroundings, surroundings[:, INNER_MIPS] * index.detector.barrel.gev_per_mip[0]
    )
    chosen = index.device.select(score >= config.best.min_seed_score)
    candidates = Candidates(chosen, peaks.axes[chosen], surroundings[chosen], score[chosen], energy[chosen])
    return peaks, candidates, link_hits(index, candidates, peaks, tracks, trails)


def best(index: Index, tracks: Tracks, config: Config, networks: Networks, details: bool) -> Found:
    xp = index.device.xp
    peaks, candidates, links = propose(index, tracks, config, networks)
    odds = networks.link_odds(links.features)
    first_shares = share_hits(index, links, odds, candidates.score)
    first_showers = measure_showers(index, candidates, links, first_shares)
    score = networks.photon_score(identity_features(index, candidates, first_showers))

    def settle(belief: Array) -> Scored:
        shares = share_hits(index, links, odds, belief)
        showers = measure_showers(index, candidates, links, shares)
        clusters = sum_clusters(index, award_hits(index, links, shares, config.best.min_hit_probability), len(score))
        believed = index.device.select(belief > 0)
        energy, error = xp.zeros((2, len(score)))
        energy[believed], error[believed] = networks.energy(
            energy_rows(xp, showers)[believed], showers.energy[believed]
        )
        return score_clusters(index, clusters, tracks, showers.position, energy, error, score)

    # The candidates that are photons share the hits again, now without the others.
    scored = settle((score >= config.min_score).astype(np.float64))
    is_photon = (score >= config.min_score) & (scored.rows[:, ENERGY] >= config.best.min_energy_gev)

    on_tracks = cluster_tracks(index, tracks, scored.clusters.label < 0, config)
    energy, momentum = on_tracks.rows[:, cluster.ENERGY], tracks.helices[:, helix.MOMENTUM]
    likeness = networks.electron_score(electron_features(xp, observe(index, on_tracks, tracks), energy, momentum))
    electrons = keep_electrons(index, on_tracks, likeness >= config.best.min_electron_score)
    before_cut = settle(xp.maximum(score, 0.01)) if details else None
    return Found(Clustering(peaks.axes, scored.clusters, electrons), before_cut, scored, is_photon)
