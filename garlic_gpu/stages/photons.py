"""Scored clusters, and their order in an event: by falling energy."""

from dataclasses import dataclass

import numpy as np

from garlic_gpu.compute import Array, kernel
from garlic_gpu.compute.intrinsics import first, i64, stride
from garlic_gpu.detector.geometry import front_face, unit
from garlic_gpu.stages.clusters import EVENT, N_HITS, Clusters, X, Y, Z, places_in
from garlic_gpu.stages.index import SOURCE, Index
from garlic_gpu.stages.tracks import Tracks, nearest_impact

# The first six are a cluster's columns.
COLUMNS = (
    *("position.x", "position.y", "position.z", "energy_raw", "n_hits", "event"),
    *("energy", "energy_error", "score", "track_distance"),
)
ENERGY, ENERGY_ERROR, SCORE, TRACK_DISTANCE = range(EVENT + 1, EVENT + 5)


@dataclass(frozen=True)
class Scored:
    clusters: Clusters
    rows: Array
    """float64: a row of COLUMNS for each cluster."""


@kernel
def _measure_track_distance(n: int, geometry: Array, helices: Array, offsets: Array, rows: Array) -> None:
    for c in range(first(), n, stride()):
        ux, uy, uz = unit(rows[c, X], rows[c, Y], rows[c, Z])
        front, _ = front_face(geometry, ux, uy, uz)
        _, distance = nearest_impact(helices, offsets, i64(rows[c, EVENT]), ux * front, uy * front, uz * front)
        rows[c, TRACK_DISTANCE] = distance


def score_clusters(
    index: Index, clusters: Clusters, tracks: Tracks, position: Array, energy: Array, error: Array, score: Array
) -> Scored:
    rows = index.device.xp.empty((len(clusters), len(COLUMNS)))
    rows[:, : EVENT + 1] = clusters.rows
    rows[:, : Z + 1] = position
    rows[:, ENERGY], rows[:, ENERGY_ERROR], rows[:, SCORE] = energy, error, score
    _measure_track_distance(index.device, len(rows), index.geometry, tracks.helices, tracks.offsets, rows)
    return Scored(clusters, rows)


def rank(index: Index, scored: Scored, wanted: Array) -> tuple[Array, Array]:
    """The wanted clusters that have hits, by event and falling energy, and where each event's start."""
    device = index.device
    chosen = device.select(wanted & (scored.rows[:, N_HITS] > 0))
    chosen = chosen[device.xp.argsort(-scored.rows[chosen, ENERGY], kind="stable")]
    starts, members = device.group(scored.rows[chosen, EVENT].astype(np.int32), index.n_events)
    return chosen[members], starts


@kernel
def _label_input(n: int, tags: Array, label: Array, places: Array, rows: Array, starts: Array, numbers: Array) -> None:
    for i in range(first(), n, stride()):
        place = i64(places[label[i]]) if label[i] >= 0 else -1
        numbers[tags[i, SOURCE]] = place - starts[i64(rows[label[i], EVENT])] if place >= 0 else -1


def label_input_hits(index: Index, scored: Scored, ranked: Array, starts: Array) -> Array:
    """For each hit in the input's order, its cluster's rank in the event, or -1."""
    device, numbers = index.device, index.device.xp.empty(len(index), np.int32)
    places = places_in(device, ranked, len(scored.rows))
    _label_input(device, len(index), index.tags, scored.clusters.label, places, scored.rows, starts, numbers)
    return numbers
