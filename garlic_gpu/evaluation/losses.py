"""Where true photons and their energy are lost, stage by stage. Needs a result made with `details=True`."""

import awkward as ak
import numpy as np

from garlic_gpu.evaluation.columns import group_of, per_event
from garlic_gpu.evaluation.matching import MATCH_ANGLE, Clusters, nearest_angle
from garlic_gpu.evaluation.metrics import HARD
from garlic_gpu.evaluation.truth import PHOTON, Truth
from garlic_gpu.io.jagged import Jagged

# A photon has the first fate that fits.
FATES = {
    "resolved": "Resolved",
    "no_hits": "Left no hit",
    "score_cut": "Resolved before the score cut, but not after",
    "vetoed": "Most of its deposit was taken for a track's or an electron's",
    "merged_with_photon": "Most of its deposit is in another photon's candidate",
    "merged_with_other": "Most of its deposit is in a candidate that no photon leads",
    "incomplete": "Leads a candidate, but none holds over half of its deposit",
    "no_candidate": "Has a seed within 0.01 rad, but leads no candidate",
    "no_seed": "Has no seed within 0.01 rad",
}
DESTINATIONS = {
    "own": "In selected clusters that the photon leads",
    "other": "In selected clusters that another particle leads",
    "score_cut": "In a candidate, but in no cluster after the score cut",
    "vetoed": "Taken for a track's or an electron's",
    "unclustered": "In no candidate",
}


def _held_by_leader(clusters: Clusters) -> np.ndarray:
    held = clusters.held
    return np.bincount(held.indices, held.data * (held.indices == clusters.lead[group_of(held.indptr)]), held.shape[1])


def _absorbed_by(truth: Truth, clusters: Clusters) -> np.ndarray:
    """The leader of the cluster that holds over half of each particle's deposit, or -1."""
    held, leader = clusters.held, np.full(len(truth.pdg), -1)
    most = held.data > 0.5 * truth.deposited[held.indices]
    leader[held.indices[most]] = clusters.lead[group_of(held.indptr)[most]]
    return leader


def trace_losses(truth: Truth, result: ak.Array, selected: Clusters, candidates: Clusters) -> ak.Array:
    """For each true photon above 0.5 GeV: its `fate` (an index in FATES) and its deposit in each of DESTINATIONS."""
    in_photon, in_candidate = (Jagged.from_awkward(result[name])[""] >= 0 for name in ("hit_photon", "hit_candidate"))
    is_vetoed = Jagged.from_awkward(result["hit_vetoed"])[""]
    own = _held_by_leader(selected)
    energy = {
        "own": own,
        "other": np.maximum(in_photon @ truth.deposit - own, 0),
        "score_cut": (in_candidate & ~in_photon) @ truth.deposit,
        "vetoed": (is_vetoed & ~in_candidate & ~in_photon) @ truth.deposit,
        "unclustered": (~is_vetoed & ~in_candidate & ~in_photon) @ truth.deposit,
    }
    seeds, is_seeded = Jagged.from_awkward(result["seeds"]), np.zeros(len(truth.pdg), bool)
    is_seeded[truth.is_true_photon] = nearest_angle(truth, seeds.vectors(), seeds.events()) < MATCH_ANGLE
    absorber = _absorbed_by(truth, candidates)
    fits = {
        "resolved": selected.owner() >= 0,
        "no_hits": truth.deposited == 0,
        "score_cut": candidates.owner() >= 0,
        "vetoed": energy["vetoed"] > 0.5 * truth.deposited,
        "merged_with_photon": truth.kind_of(absorber) == PHOTON,
        "merged_with_other": absorber >= 0,
        "incomplete": _held_by_leader(candidates) > 0,
        "no_candidate": is_seeded,
        "no_seed": ~is_seeded,
    }
    columns = {"fate": np.argmax([fits[name] for name in FATES], axis=0), **energy}
    kept = np.flatnonzero(truth.is_true_photon & (truth.energy > HARD))
    return per_event(truth.n_events, truth.event[kept], {name: column[kept] for name, column in columns.items()})


def summarise_losses(losses: ak.Array) -> dict[str, dict[str, float]]:
    """`photons`: how many met each fate. `energy_gev`: how much of their deposit went to each destination."""
    rows = Jagged.from_awkward(losses)
    return {
        "photons": dict(zip(FATES, np.bincount(rows["fate"], minlength=len(FATES)).tolist(), strict=True)),
        "energy_gev": {name: float(rows[name].sum()) for name in DESTINATIONS},
    }
