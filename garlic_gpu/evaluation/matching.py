"""Matches reconstructed photons with the truth. What comes out is small, and all figures are made from it."""

from dataclasses import dataclass

import awkward as ak
import numpy as np
import scipy.sparse

from garlic_gpu.errors import InputError
from garlic_gpu.evaluation.columns import group_of, least, pairs_within_events, per_event
from garlic_gpu.evaluation.truth import CHARGED_HADRON, NEUTRAL_HADRON, PHOTON, Truth, leading_particle
from garlic_gpu.io.jagged import Jagged

MATCH_ANGLE = 0.01  # rad, about a Moliere radius at the ECAL


@dataclass(frozen=True)
class Clusters:
    """The clusters of a photon table beside the truth, as flat columns."""

    offsets: np.ndarray
    event: np.ndarray
    energy: np.ndarray
    position: np.ndarray
    held: scipy.sparse.csr_array
    """Clusters x particles, GeV."""
    lead: np.ndarray
    """The particle that gave most to each cluster, or -1."""
    resolves: np.ndarray
    """Whether a cluster holds over half of all that its leading particle deposited."""

    def owner(self) -> np.ndarray:
        """The cluster that resolves each particle, or -1."""
        cluster = np.full(self.held.shape[1], -1)
        cluster[self.lead[self.resolves]] = np.flatnonzero(self.resolves)
        return cluster


def label_clusters(truth: Truth, clusters: ak.Array, hit_cluster: ak.Array) -> Clusters:
    """`clusters` and `hit_cluster` are a table's `photons` and `hit_photon`, or its candidates."""
    rows, labels = Jagged.from_awkward(clusters), Jagged.from_awkward(hit_cluster)
    if not np.array_equal(labels.offsets, truth.hit_offsets):
        raise InputError("the photon table and the truth differ in their numbers of events or hits")
    offsets, label, hit_event = rows.offsets, labels[""].astype(np.int64, copy=False), labels.events()
    if (label >= rows.counts[hit_event]).any():
        raise InputError("hit_photon names a photon that its event does not have")
    held = truth.held_by(np.where(label >= 0, label + offsets[hit_event], -1), offsets[-1])
    lead, cluster = leading_particle(held), group_of(held.indptr)
    resolves = np.zeros(len(lead), bool)
    resolves[cluster[(held.indices == lead[cluster]) & (held.data > 0.5 * truth.deposited[held.indices])]] = True
    energy, position = rows["energy"].astype(float), rows.vectors("position.")
    return Clusters(offsets, rows.events(), energy, position, held, lead, resolves)


def nearest_angle(truth: Truth, points: np.ndarray, event: np.ndarray) -> np.ndarray:
    """From each true photon's line of flight to the nearest point of its event, seen from its vertex."""
    photons = np.flatnonzero(truth.is_true_photon)
    photon, point = pairs_within_events(truth.event[photons], event)
    sight = points[point] - truth.vertex[photons][photon]
    cosine = np.vecdot(sight, truth.direction[photons][photon]) / np.linalg.norm(sight, axis=1)
    return least(photon, np.arccos(cosine.clip(-1, 1)), len(photons))


def match(truth: Truth, result: ak.Array) -> ak.Array:
    """A row per event: its `true_photons`, its `clusters` and its energy sums. Rows of several calls concatenate."""
    if "hit_photon" not in result.fields:
        raise InputError("the photon table has no hit_photon column; make it with --hits (hits=True)")
    return ak.Array(match_clusters(truth, label_clusters(truth, result["photons"], result["hit_photon"])))


def match_clusters(truth: Truth, clusters: Clusters) -> dict[str, ak.Array]:
    """The columns of `match`."""
    n_particles, photons = len(truth.pdg), np.flatnonzero(truth.is_true_photon)
    captured = np.bincount(clusters.held.indices, clusters.held.data, n_particles)
    owner = clusters.owner()[photons]
    true_photons = {
        "energy": truth.energy[photons],
        "cos_theta": truth.direction[photons, 2],
        "track_distance": truth.track_distance[photons],
        "photon_distance": truth.photon_distance[photons],
        "deposited": truth.deposited[photons],
        "captured": captured[photons],
        "matched": nearest_angle(truth, clusters.position, clusters.event) < MATCH_ANGLE,
        "resolved": owner >= 0,
        "response": np.append(clusters.energy, 0)[owner] / truth.energy[photons],
        "n_clusters": np.bincount(clusters.lead[clusters.lead >= 0], minlength=n_particles)[photons],
    }
    found = {
        "energy": clusters.energy,
        "cos_theta": clusters.position[:, 2] / np.linalg.norm(clusters.position, axis=1),
        "kind": truth.kind_of(clusters.lead),
        "held": clusters.held @ np.ones(n_particles),
        "held_charged": clusters.held @ (truth.kind == CHARGED_HADRON).astype(float),
    }
    # Particle flow takes these particles' energy from the tracker, so in a photon it is counted twice.
    counted_twice = captured * (truth.tracked | ~np.isin(truth.kind, (PHOTON, NEUTRAL_HADRON)))
    lost = (truth.deposited - captured) * (truth.pdg == 22)
    return {
        "true_photons": per_event(truth.n_events, truth.event[photons], true_photons),
        "clusters": per_event(truth.n_events, clusters.event, found),
        "confusion": np.bincount(truth.event, counted_twice - lost, truth.n_events),
        "generated": np.bincount(truth.event, truth.energy * truth.is_aimed_photon, truth.n_events),
        "reconstructed": np.bincount(clusters.event, clusters.energy, truth.n_events),
    }
