"""One event through preset `paper` and through the reference, with each stage's outcome in the same form."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

import garlic_gpu
from garlic_gpu import pipeline
from garlic_gpu.io import detector_of
from garlic_gpu.stages.claims import settle
from garlic_gpu.stages.index import DEPTH, LAYER, MIPS, PSEUDO_LAYER, SOURCE
from tests.reference import clustering
from tests.reference.calorimeter import Calorimeter, Track

# For each function that the pipeline calls: the reference's name for its outcome, and how to read that off.
WATCHED = {
    "find_electrons": ("electrons", lambda electrons, *_: np.append(electrons.tracks, -1)[electrons.clusters.label]),
    "veto_track_hits": ("near_tracks", lambda near, *_: near),
    "precluster": ("preclusters", lambda preclusters, *_: preclusters.label),
    "build_cores": ("cores", lambda claims, index, *_: settle(index.device, claims)),
    "grow": ("grown", lambda label, *_: label),
    "passes_cuts": (
        "passed",
        lambda kept, _, grown, *__: np.where(np.append(kept, False)[grown.label], grown.label, -1),
    ),
    "merge": ("merged", lambda clusters, *_: clusters.label),
}


def by_package(event):
    found = SimpleNamespace()

    def watch(stage, name, read, index, *arguments):
        outcome, input_order = stage(index, *arguments), np.argsort(index.tags[:, SOURCE])
        setattr(found, name, read(outcome, index, *arguments)[input_order])
        found.surface_layer, found.pseudo_layer = index.tags[input_order][:, [LAYER, PSEUDO_LAYER]].T
        found.depth, found.mips = index.hits[input_order][:, [DEPTH, MIPS]].T
        return outcome

    with ExitStack() as stack:
        for function, reading in WATCHED.items():
            stack.enter_context(patch.object(pipeline, function, partial(watch, getattr(pipeline, function), *reading)))
        (found.result,) = garlic_gpu.reconstruct(event, "paper", "cpu", details=True)
    return found


def by_reference(event, layers_from):
    """The package looks layers up in steps of 0.1 mm. Later steps use its layers, so that they agree exactly."""
    ecal = Calorimeter(detector_of(event))
    hits, tracks = ecal.hits(event.hits[0]), [Track(state, ecal) for state in event.tracks[0].tolist()]
    adopted = replace(hits, **{name: getattr(layers_from, name) for name in ("surface_layer", "pseudo_layer", "depth")})
    found = clustering.run(ecal, adopted, tracks)
    found.ecal, found.own_hits, found.hits, found.tracks = ecal, hits, adopted, tracks
    return found


def groups(label):
    """Labels in a form that does not depend on how clusters are numbered."""
    return {frozenset(np.flatnonzero(label == cluster).tolist()) for cluster in set(label.tolist()) - {-1}}
