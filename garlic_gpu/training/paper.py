"""The twelve networks of section 5.6, with the paper's classes of signal and background."""

import numpy as np

from garlic_gpu.config import Config
from garlic_gpu.evaluation.truth import PHOTON, leading_particle
from garlic_gpu.networks import NEAR_TRACK_MM, PAPER_CLASSES, paper_class, paper_features
from garlic_gpu.pipeline import paper_clusters
from garlic_gpu.stages.clusters import ENERGY
from garlic_gpu.stages.observables import TRACK_DISTANCE, observe
from garlic_gpu.training.fitting import Plan, Rows, Weights, binary_loss, fit, weights_of
from garlic_gpu.training.sample import Labelled

PLAN = Plan(hidden=(16, 16), outputs=1, epochs=12, batch=256, rate=1e-2)
MIN_ROWS = 20


def cluster_rows(sample: Labelled, config: Config) -> Rows:
    index, tracks, order = sample.indexed()
    clusters, truth = paper_clusters(index, tracks, config).clusters, sample.truth
    label = np.empty(len(index), np.int64)
    label[order] = clusters.label
    lead = leading_particle(truth.held_by(label, len(clusters)))
    observed = observe(index, clusters, tracks)
    near, pdg = observed[:, TRACK_DISTANCE] < NEAR_TRACK_MM, np.abs(truth.pdg[lead])
    signal = np.where(near, truth.is_true_photon[lead], (truth.kind[lead] == PHOTON) & (pdg != 11))
    background = np.where(near, pdg == 211, (truth.kind[lead] != PHOTON) & (pdg != 11))
    inputs = np.log1p(paper_features(np, observed))
    inputs[~near, TRACK_DISTANCE:] = 0
    rows = {"inputs": inputs, "target": signal, "class": paper_class(np, observed, clusters.rows[:, ENERGY])}
    return {name: column[(lead >= 0) & (signal | background)] for name, column in rows.items()}


def _subset(rows: Rows, classes: list[int]) -> Rows:
    return {name: column[np.isin(rows["class"], classes)] for name, column in rows.items()}


def _has_both(rows: Rows) -> bool:
    return bool(min(rows["target"].sum(), (~rows["target"]).sum()) >= MIN_ROWS)


def fit_paper(training: Rows, validation: Rows, start: Weights, seed: int) -> Weights:
    """Each class starts from a network for all energies, which stands in where a class has too few clusters."""
    fitted: Weights = {}
    for side in ("far", "near"):
        classes = [k for k, name in enumerate(PAPER_CLASSES) if side in name]
        pooled = (
            {} if start else fit(PLAN, binary_loss, _subset(training, classes), _subset(validation, classes), {}, seed)
        )
        for k in classes:
            weights = weights_of(start, PAPER_CLASSES[k]) or pooled
            rows, checks = _subset(training, [k]), _subset(validation, [k])
            if _has_both(rows) and len(checks["target"]) >= MIN_ROWS:
                weights = fit(PLAN, binary_loss, rows, checks, weights, seed)
            if side == "far":  # these have seven inputs
                weights = weights | {"0.weight": weights["0.weight"] * (np.arange(TRACK_DISTANCE + 2) < TRACK_DISTANCE)}
            fitted |= {f"{PAPER_CLASSES[k]}.{name}": value for name, value in weights.items()}
    return fitted
