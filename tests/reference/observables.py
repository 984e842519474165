"""Section 5.6: what the networks are told of a cluster."""

import numpy as np
from numpy.linalg import norm

from tests.reference.calorimeter import across, unit
from tests.reference.clustering import centre_of_gravity


def _large_cell(ecal, point, in_barrel, layer):
    face = int(np.argmax(ecal.normals @ point)) if in_barrel else None
    on_face = (np.cross(ecal.normals[face], point)[2], point[2]) if in_barrel else point[:2]
    return face, layer, *np.floor(np.array(on_face) / (4 * ecal.cell) + 0.01)


def observe(ecal, hits, members, tracks):
    position, energy, depth = hits.position[members], hits.energy[members], hits.depth[members]
    sight = unit(centre_of_gravity(hits, members))
    axis = np.linalg.eigh(np.cov(position.T, aweights=energy, bias=True))[1][:, -1]
    axis *= np.sign(axis @ sight)
    behind_start = depth - depth.min()
    places = zip(position, hits.in_barrel[members], hits.surface_layer[members], strict=True)
    large_cells = {_large_cell(ecal, *place) for place in places}
    transverse = np.cov(across(sight) @ position.T, aweights=energy, bias=True)
    distances = {track: norm(track.impact - ecal.front_point(sight)) for track in tracks if track.reaches}
    nearest = min(distances, key=distances.get, default=None)
    has_track = nearest is not None and distances[nearest] < 1000
    return {
        "pointing_angle": np.arccos(min(axis @ sight, 1)),
        "mean_depth": np.average(depth, weights=energy),
        "energy_fraction_5_10": energy[(behind_start >= 5) & (behind_start < 10)].sum() / energy.sum(),
        "mean_hit_energy": energy.mean(),
        "rms_over_mean": energy.std() / energy.mean(),
        "fractal_dimension": np.log10(len(energy) / len(large_cells)) / np.log10(4),
        "min_transverse_rms": np.sqrt(max(np.linalg.eigvalsh(transverse)[0], 0)),
        "track_distance": distances[nearest] if has_track else 1000,
        "track_angle": np.arccos(axis @ nearest.direction(0)) if has_track else 0,
    }
