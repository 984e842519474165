"""Sections 5.1 to 5.5. A set of hits is a boolean mask; clusters are a label for each hit, -1 for none."""

from collections import defaultdict
from itertools import combinations
from types import SimpleNamespace

import numpy as np
from numpy.linalg import norm
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from tests.reference.calorimeter import across, unit

TIE_MM = 1e-7  # the cells on either side of a hit are equally near but for rounding


def distance_from_axis(hits, point, direction):
    return norm(np.cross(hits.position - point, direction), axis=1)


def distance_across(hits, these, those):
    """From each of these hits to each of those, at the first one's distance from the origin."""
    chord = cdist(unit(hits.position[these]), unit(hits.position[those]))
    return chord * norm(hits.position[these], axis=1)[:, None]


def centre_of_gravity(hits, chosen):
    return np.average(hits.position[chosen], axis=0, weights=hits.energy[chosen])


def cylinder(ecal, hits, point, direction, length=np.inf):
    radius = 1.5 * ecal.cell * np.where(hits.pseudo_layer > hits.surface_layer, 3, 1)
    along = (hits.position - point) @ direction
    return (distance_from_axis(hits, point, direction) <= radius) & (along >= 0) & (along <= length)


def core(ecal, hits, inside, start_mips):
    """Those of the hits inside a cylinder that lie before the first gap."""
    starters = inside & (hits.mips >= start_mips)
    if not starters.any():
        return starters
    filled, start = set(hits.pseudo_layer[inside]), hits.pseudo_layer[starters].min()
    second_stack = ecal.layers_within(13)
    for layer in range(start, second_stack - 2):
        if not filled & {layer, layer + 1, layer + 2}:
            return inside & (hits.pseudo_layer < layer)
    in_first_stack = inside & (hits.pseudo_layer < second_stack)
    if np.sum(in_first_stack & (hits.depth <= 10)) < 5:
        return in_first_stack
    layer = max(start, second_stack)
    while filled & {layer, layer + 1}:
        layer += 1
    return inside & (hits.pseudo_layer < layer)


def share_cores(hits, axes, cores):
    label, nearest = np.full(len(hits), -1), np.full(len(hits), np.inf)
    for number, (axis, members) in enumerate(zip(axes, cores, strict=True)):
        distance = distance_from_axis(hits, *axis)
        wins = members & (distance < nearest)
        label[wins], nearest[wins] = number, distance[wins]
    return label


def grow(hits, cores, reach, allowed_for):
    """Five iterations. `allowed_for(cluster)` gives the hits that may join it."""
    label, added = cores.copy(), cores >= 0
    for _ in range(5):
        claims, nearest = np.full(len(hits), -1), np.full(len(hits), np.inf)
        for cluster in np.unique(label[added]):
            these, those = (
                np.flatnonzero(added & (label == cluster)),
                np.flatnonzero(allowed_for(cluster) & (label < 0)),
            )
            distance = distance_across(hits, these, those)
            distance[np.abs(hits.surface_layer[these, None] - hits.surface_layer[those]) > 1] = np.inf
            distance = distance.min(axis=0)
            wins = (distance <= reach) & (distance < nearest[those] - TIE_MM)
            claims[those[wins]], nearest[those[wins]] = cluster, distance[wins]
        added = claims >= 0
        label[added] = claims[added]
    return label


def electrons(ecal, hits, tracks):
    """5.2. Each hit's track, if that is an electron's."""
    axes, cores = [(track.impact, track.direction(0)) for track in tracks], []
    for track, axis in zip(tracks, axes, strict=True):
        inside = cylinder(ecal, hits, *axis, 1.5 * ecal.thickness) & track.reaches
        cores.append(core(ecal, hits, inside, 0) & (hits.energy[inside].sum() >= track.momentum / 4))
    label = grow(
        hits, share_cores(hits, axes, cores), 1.9 * ecal.cell, lambda t: distance_from_axis(hits, *axes[t]) <= 40
    )
    for number, track in enumerate(tracks):
        p = track.momentum
        if abs(hits.energy[label == number].sum() - p) > 2.5 * norm([0.17 * np.sqrt(p), 0.01 * p, 0.05 * p]):
            label[label == number] = -1
    return label


def near_tracks(ecal, hits, tracks):
    """5.3."""
    near = np.zeros(len(hits), bool)
    for track in tracks:
        for path in np.arange(0, min(2 * ecal.thickness, track.half_turn), 20.0) if track.reaches else ():
            start, chord = track.point(path), track.point(path + 20) - track.point(path)
            share = np.clip((hits.position - start) @ chord / (chord @ chord), 0, 1)
            near |= norm(hits.position - start - share[:, None] * chord, axis=1) < 10
    return near


def preclusters(hits, free):
    """5.4."""
    _, component = connected_components(cdist(hits.position[free], hits.position[free]) <= 50)
    label = np.full(len(hits), -1)
    label[free] = np.where(np.bincount(component)[component] >= 5, component, -1)
    return label


def seeds(ecal, hits, members):
    """5.5, step 1. The directions of one pre-cluster's seeds."""
    axis = unit(centre_of_gravity(hits, members))
    plane, direction = norm(ecal.front_point(axis)), unit(hits.position)
    bins = defaultdict(list)
    for hit in np.flatnonzero(members & (hits.pseudo_layer < ecal.layers_within(7.8)) & (hits.mips >= 2.5)):
        projected = 2 * plane * (across(axis) @ direction[hit]) / (1 + direction[hit] @ axis)
        bins[tuple(np.round(projected / ecal.cell))].append(hit)

    def mean_direction(chosen_bins):
        chosen = [hit for key in chosen_bins for hit in bins[key]]
        return unit(hits.energy[chosen] @ direction[chosen])

    found, place = [], {key: mean_direction([key]) for key in bins}
    while bins:
        top = max(bins, key=lambda key: hits.energy[bins[key]].sum())
        centre = mean_direction(key for key in bins if max(abs(key[0] - top[0]), abs(key[1] - top[1])) <= 1)
        group = [key for key in bins if key == top or plane * norm(place[key] - centre) <= 15]
        if sum(len(bins[key]) for key in group) >= 2:
            found.append(mean_direction(group))
        for key in group:
            del bins[key]
    return found


def cut(ecal, hits, label, tracks):
    """The end of step 3."""
    label = label.copy()
    paths = [
        track.point(np.arange(0, min(2 * ecal.thickness, track.half_turn), 0.05)) for track in tracks if track.reaches
    ]
    for cluster in np.unique(label[label >= 0]):
        members = label == cluster
        centre = centre_of_gravity(hits, members)
        if hits.energy[members].sum() < 0.15 or any(cdist(path, [centre]).min() < 1.5 * ecal.cell for path in paths):
            label[members] = -1
    return label


def merge(ecal, hits, label):
    """Step 4."""
    clusters = {cluster: np.flatnonzero(label == cluster) for cluster in np.unique(label[label >= 0])}
    joined = np.eye(label.max() + 1, dtype=bool)
    for (a, earlier), (b, later) in combinations(clusters.items(), 2):
        common = set(hits.pseudo_layer[earlier]) & set(hits.pseudo_layer[later])
        close = distance_across(hits, later, earlier) < 1.5 * ecal.cell
        close &= hits.surface_layer[later, None] == hits.surface_layer[earlier]
        joined[a, b] = len(common & set(hits.pseudo_layer[later[close.any(axis=1)]])) > 0.75 * len(common)
    return np.append(connected_components(joined, directed=False)[1], -1)[label]


def run(ecal, hits, tracks):
    """What each step finds."""
    found = SimpleNamespace(electrons=electrons(ecal, hits, tracks), near_tracks=near_tracks(ecal, hits, tracks))
    found.preclusters = preclusters(hits, (found.electrons < 0) & ~found.near_tracks)
    kept = found.preclusters >= 0
    directions = [
        seed for number in np.unique(found.preclusters[kept]) for seed in seeds(ecal, hits, found.preclusters == number)
    ]
    axes = [(ecal.front_point(direction), direction) for direction in directions]
    found.seeds = np.reshape([point for point, _ in axes], (-1, 3))
    found.cores = share_cores(hits, axes, [core(ecal, hits, cylinder(ecal, hits, *axis) & kept, 2.5) for axis in axes])
    found.grown = grow(hits, found.cores, 1.4 * ecal.cell, lambda _: kept)
    found.passed = cut(ecal, hits, found.grown, tracks)
    found.merged = merge(ecal, hits, found.passed)
    return found
