"""Pairs of photons: whether two close ones are told apart, and the pi0s that they make."""

import awkward as ak
import numpy as np

from garlic_gpu.evaluation.columns import distinct_pairs, per_event
from garlic_gpu.evaluation.matching import Clusters
from garlic_gpu.evaluation.metrics import HARD
from garlic_gpu.evaluation.truth import Truth
from garlic_gpu.io.jagged import Jagged

PI0_PDG, PI0_MASS = 111, 0.1349768  # GeV
MAX_MASS = 0.3  # GeV
MAX_DISTANCE = 200.0  # mm


def close_pairs(truth: Truth, clusters: Clusters) -> ak.Array:
    """Neighbouring true photons: their `distance` at the front face, and whether both are `resolved`."""
    photons = np.flatnonzero(truth.is_true_photon & (truth.energy > HARD))
    first, second = (photons[side] for side in distinct_pairs(truth.event[photons]))
    distance, resolved = np.linalg.norm(truth.impact[first] - truth.impact[second], axis=1), clusters.owner() >= 0
    close = distance < MAX_DISTANCE
    columns = {"distance": distance[close], "resolved": (resolved[first] & resolved[second])[close]}
    return per_event(truth.n_events, truth.event[first][close], columns)


def _common_pi0(truth: Truth, clusters: Clusters, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The pi0 whose two photons the two clusters resolve, or -1."""
    from_pi0 = truth.is_true_photon & (truth.parent >= 0) & (truth.pdg[truth.parent] == PI0_PDG)
    pi0 = np.append(np.where(from_pi0, truth.parent, -1), -1)[np.where(clusters.resolves, clusters.lead, -1)]
    return np.where(pi0[first] == pi0[second], pi0[first], -1)


def diphotons(truth: Truth, clusters: Clusters) -> ak.Array:
    """The `mass` of each pair of clusters that is light or `is_pi0`."""
    first, second = distinct_pairs(clusters.event)
    direction = clusters.position / np.linalg.norm(clusters.position, axis=1, keepdims=True)
    chord = np.linalg.norm(direction[first] - direction[second], axis=1)
    mass = np.sqrt(clusters.energy[first] * clusters.energy[second]) * chord
    is_pi0 = _common_pi0(truth, clusters, first, second) >= 0
    kept = is_pi0 | (mass < MAX_MASS)
    return per_event(truth.n_events, clusters.event[first][kept], {"mass": mass[kept], "is_pi0": is_pi0[kept]})


def fitted_pi0s(truth: Truth, clusters: Clusters, pi0s: ak.Array) -> ak.Array:
    """Each pi0 candidate's `summed` and `fitted` energy, and the `true` one, which is NaN for a false pair."""
    rows = Jagged.from_awkward(pi0s)
    event = rows.events()
    first, second = (rows[name] + clusters.offsets[event] for name in ("first_photon", "second_photon"))
    columns = {
        "summed": clusters.energy[first] + clusters.energy[second],
        "fitted": rows["energy"].astype(float),
        "true": np.append(truth.energy, np.nan)[_common_pi0(truth, clusters, first, second)],
    }
    return per_event(truth.n_events, event, columns)
