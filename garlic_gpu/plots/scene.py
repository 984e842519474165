"""What there is to draw of one event, in space: coloured hits, photons, seeds and the tracks' paths."""

from dataclasses import dataclass

import awkward as ak
import numpy as np
from matplotlib.colors import to_rgba_array

from garlic_gpu.io.jagged import Jagged

PHOTON_COLOURS = (
    "#e6194b #2a7de1 #f58231 #2ca02c #911eb4 #11b5c9 #e0b000 #f032e6 #8c564b #00806b #7b68ee #9bc400".split()
)
OTHER_COLOUR = "#b4bac4"
TRACK_POINTS = 120


@dataclass(frozen=True)
class Scene:
    """Points are rows of x, y and z. The colours of hits are those of their photons."""

    hits: np.ndarray
    hit_colours: np.ndarray
    hit_energies: np.ndarray
    photons: np.ndarray
    photon_colours: np.ndarray
    photon_energies: np.ndarray
    seeds: np.ndarray
    impacts: np.ndarray
    tracks: list[np.ndarray]


def scene_of(event: ak.Array, result: ak.Array) -> Scene:
    hits, tracks, photons = (Jagged.from_awkward(rows) for rows in (event["hits"], event["tracks"], result["photons"]))
    hit_photon = Jagged.from_awkward(result["hit_photon"])[""].astype(int)
    seeds, ends, reaches = np.empty((0, 3)), tracks.vectors(), np.ones(tracks.n_rows, bool)
    if {"seeds", "impacts"} <= set(result.fields):
        seeds, impacts = Jagged.from_awkward(result["seeds"]).vectors(), Jagged.from_awkward(result["impacts"])
        reaches = impacts["reaches"].astype(bool)
        ends[reaches] = impacts.vectors()[reaches]
    positions = photons.vectors("position.")
    colours = to_rgba_array(PHOTON_COLOURS)[_colour_apart(positions)]
    # Other hits first, so that photons lie on top; within each, the strongest last.
    order = np.lexsort((hits["energy"], hit_photon >= 0))
    return Scene(
        hits=hits.vectors()[order],
        hit_colours=np.concatenate([colours, to_rgba_array(OTHER_COLOUR)])[hit_photon[order]],
        hit_energies=hits["energy"][order],
        photons=positions,
        photon_colours=colours,
        photon_energies=photons["energy"],
        seeds=seeds,
        impacts=ends[reaches],
        tracks=_trajectories(tracks, ends),
    )


def _colour_apart(positions: np.ndarray) -> np.ndarray:
    """Each photon in turn takes the colour whose nearest user is farthest away."""
    clearance = np.full((len(PHOTON_COLOURS), len(positions)), np.inf)
    chosen = np.zeros(len(positions), int)
    for photon, position in enumerate(positions):
        colour = chosen[photon] = clearance[:, photon].argmax()
        clearance[colour] = np.minimum(clearance[colour], np.linalg.norm(positions - position, axis=1))
    return chosen


def _trajectories(tracks: Jagged, ends: np.ndarray) -> list[np.ndarray]:
    """Each helix from its first hit to where it comes nearest to its end, for at most one turn."""
    start = tracks.vectors("first.")
    phi, omega, slope = (tracks[f"first.{name}"].astype(float)[:, None] for name in ("phi", "omega", "tan_lambda"))
    longest = 1.6 * np.linalg.norm(ends - start, axis=1, keepdims=True) / np.hypot(1, slope)
    arc = np.minimum(longest, 2 * np.pi / np.maximum(np.abs(omega), 1e-9)) * np.linspace(0, 1, TRACK_POINTS)
    chord, heading = arc * np.sinc(omega * arc / (2 * np.pi)), phi - omega * arc / 2
    paths = start[:, None] + np.stack([chord * np.cos(heading), chord * np.sin(heading), arc * slope], axis=2)
    last = np.linalg.norm(paths - ends[:, None], axis=2).argmin(axis=1)
    return [path[: index + 1] for path, index in zip(paths, last, strict=True)]
