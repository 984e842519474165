"""The rows and losses of preset `best`'s networks. Each is trained on what the ones before it produce."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn import functional

from garlic_gpu.config import Config
from garlic_gpu.detector import helix
from garlic_gpu.evaluation.truth import leading_particle
from garlic_gpu.networks import Networks, Source, corrected_energy, electron_features, energy_inputs, energy_rows
from garlic_gpu.pipeline import propose
from garlic_gpu.stages import clusters as cluster
from garlic_gpu.stages.electrons import cluster_tracks
from garlic_gpu.stages.index import ENERGY, MIPS
from garlic_gpu.stages.observables import observe
from garlic_gpu.stages.peaks import find_peaks
from garlic_gpu.stages.sharing import MAX_LOG_ODDS, award_hits, share_hits
from garlic_gpu.stages.showers import identity_features, measure_showers
from garlic_gpu.stages.surroundings import INNER_MIPS, TRACK_REACH_MM, survey
from garlic_gpu.stages.tracks import follow_tracks
from garlic_gpu.training.fitting import Rows
from garlic_gpu.training.labels import label_peaks, one_per_photon, owners, peak_sources
from garlic_gpu.training.sample import Labelled

SOFT_PEAK_MIPS = 25.0
SOFT_PEAK_SHARE = 0.3
TRUE_PHOTON_WEIGHT, SECONDARY_WEIGHT = 1.5, 0.45
"""Photons made in the detector point anywhere, and learning to accept them all would let hadrons' fragments in."""
HIT_SHARE = 0.05
"""Of hits of one MIP, the share that is trained on; larger hits are taken more often."""


def peak_rows(sample: Labelled, random: np.random.Generator) -> Rows:
    index, tracks, order = sample.indexed()
    peaks = find_peaks(index)
    features = survey(index, peaks.axes, tracks, follow_tracks(index, tracks, TRACK_REACH_MM))
    labels = label_peaks(index, peaks, sample.truth, order)
    source = peak_sources(labels, sample.truth)
    inner = features[:, INNER_MIPS]
    ratio = sample.truth.deposited[labels.photon] / (inner * sample.detector.barrel.gev_per_mip[0])
    # Most peaks are small and plainly no photon's; fewer of them, with more weight, teach as much.
    chance = np.where((source != Source.PHOTON_AXIS) & (inner < SOFT_PEAK_MIPS), SOFT_PEAK_SHARE, 1.0)
    rows = {
        "inputs": np.log1p(features),
        "source": source,
        "log_ratio": np.log(np.where(labels.photon >= 0, ratio, 1)).clip(-3, 3).astype(np.float32),
        "weight": (1 / chance).astype(np.float32),
    }
    kept = random.random(len(source)) < chance
    return {name: column[kept] for name, column in rows.items()}


def peak_loss(outputs: Tensor, batch: dict[str, Tensor]) -> Tensor:
    source = functional.cross_entropy(outputs[:, : len(Source)], batch["source"], reduction="none")
    is_axis = batch["source"] == Source.PHOTON_AXIS
    # Telling axes from the rest is the job; the other classes only help to learn it.
    margin = outputs[:, Source.PHOTON_AXIS] - outputs[:, 1 : len(Source)].logsumexp(dim=1)
    axis = functional.binary_cross_entropy_with_logits(margin, is_axis.float(), reduction="none")
    energy = functional.smooth_l1_loss(outputs[:, -1], batch["log_ratio"], reduction="none", beta=0.1)
    return (batch["weight"] * (0.15 * source + axis + 0.5 * is_axis * energy)).sum()


@dataclass
class Proposal:
    """A sample's candidates and links beside their truth."""

    sample: Labelled
    config: Config
    networks: Networks

    def __post_init__(self) -> None:
        self.index, self.tracks, self.order = self.sample.indexed()
        peaks, self.candidates, self.links = propose(self.index, self.tracks, self.config, self.networks)
        self.labels = label_peaks(self.index, peaks, self.sample.truth, self.order)
        self.photon = self.labels.photon[self.candidates.peak]
        # Of several on one photon, the highest score is the real one: the identity network can see which that is.
        self.is_real = one_per_photon(self.photon, self.candidates.score)
        self.owner = owners(self.labels, self.sample.truth, self.photon, self.is_real)

    @cached_property
    def odds(self) -> np.ndarray:
        return self.networks.link_odds(self.links.features)

    @cached_property
    def identity(self) -> np.ndarray:
        shares = share_hits(self.index, self.links, self.odds, self.candidates.score)
        return identity_features(
            self.index, self.candidates, measure_showers(self.index, self.candidates, self.links, shares)
        )

    def link_rows(self, random: np.random.Generator) -> Rows:
        hits, links = self.index.hits, self.links
        importance = np.sqrt(hits[:, MIPS])
        chance = np.minimum(HIT_SHARE * importance, 1)
        kept = np.flatnonzero(self.is_real[links.candidate] & (random.random(len(hits)) < chance)[links.hit])
        kept = kept[np.argsort(links.hit[kept], kind="stable")]
        hit, owned = links.hit[kept], np.flatnonzero(self.owner >= 0)
        shape = len(self.owner), len(self.candidates)
        by_candidate = self.labels.deposit @ scipy.sparse.csr_array(
            (np.ones(len(owned)), (owned, self.owner[owned])), shape
        )
        energy = by_candidate[hit, links.candidate[kept]] if len(kept) else np.empty(0)
        return {
            "inputs": np.log1p(links.features[kept]),
            "group": hit,
            "target": np.minimum(energy / hits[hit, ENERGY], 1).astype(np.float32),
            "weight": (HIT_SHARE * importance / chance)[hit].astype(np.float32),
        }

    def identity_rows(self) -> Rows:
        is_true = self.sample.truth.is_true_photon[self.photon]
        weight = np.where(self.is_real, np.where(is_true, TRUE_PHOTON_WEIGHT, SECONDARY_WEIGHT), 1).astype(np.float32)
        return {"inputs": np.log1p(self.identity), "target": self.is_real, "weight": weight}

    def energy_rows(self) -> Rows:
        """The accepted, resolved candidates that stand for one true photon alone."""
        truth, accepted = self.sample.truth, self.networks.photon_score(self.identity) >= self.config.min_score
        shares = share_hits(self.index, self.links, self.odds, accepted.astype(np.float64))
        showers = measure_showers(self.index, self.candidates, self.links, shares)
        label = np.empty(len(self.index), np.int64)
        label[self.order] = award_hits(self.index, self.links, shares, self.config.best.min_hit_probability)
        lead = leading_particle(truth.held_by(label, len(accepted)))
        alone = np.bincount(self.owner[self.owner >= 0], minlength=len(accepted)) == 1
        kept = accepted & self.is_real & alone & (lead == self.photon) & truth.is_true_photon[self.photon]
        kept &= np.abs(np.log((showers.energy + 1e-9) / truth.energy[self.photon])) < 1
        rows = torch.from_numpy(energy_rows(np, showers)[kept])
        return {
            "inputs": energy_inputs(rows, self.networks.layer_x0).numpy(),
            "measured": showers.energy[kept].astype(np.float32),
            "target": truth.energy[self.photon[kept]].astype(np.float32),
        }


def link_loss(outputs: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """Cross entropy of each hit's shares among its candidates and no photon."""
    group, weight = batch["group"], batch["weight"]
    log_odds = outputs[:, 0].clamp(-MAX_LOG_ODDS - 6, MAX_LOG_ODDS + 6)
    zeros = torch.zeros(int(group[-1]) + 1)
    log_total = zeros.index_add(0, group, log_odds.exp()).log1p()
    runaway = (outputs[:, 0].abs() - MAX_LOG_ODDS + 2).relu().square()
    return (zeros.scatter(0, group, weight) * log_total).sum() + (
        0.01 * runaway - weight * batch["target"] * log_odds
    ).sum()


def energy_loss(outputs: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """Student's t, whose scale is the error: tails from overlapping showers should not move the core."""
    energy, error = corrected_energy(outputs, batch["measured"])
    pull = (energy / batch["target"]).log() * energy.detach() / error
    return (batch["weight"] * ((error / energy.detach()).log() + 4.5 * (pull.square() / 7.1).log1p())).sum()


def electron_rows(sample: Labelled, config: Config) -> Rows:
    index, tracks, order = sample.indexed()
    truth = sample.truth
    # As if the photons had been found perfectly.
    of_photons = truth.deposit @ ((truth.pdg == 22) & ~truth.tracked)
    clusters = cluster_tracks(index, tracks, of_photons[order] < 0.5 * index.hits[:, ENERGY], config)
    label = np.empty(len(index), np.int64)
    label[order] = clusters.label
    lead, energy = leading_particle(truth.held_by(label, len(clusters))), clusters.rows[:, cluster.ENERGY]
    features = electron_features(np, observe(index, clusters, tracks), energy, tracks.helices[:, helix.MOMENTUM])
    is_electron = (np.abs(truth.pdg[lead]) == 11) & truth.tracked[lead]
    return {"inputs": np.log1p(features[lead >= 0]), "target": is_electron[lead >= 0]}
