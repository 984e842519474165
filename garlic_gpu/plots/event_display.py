"""A picture of one event: two views of the whole ECAL, and two of its most crowded region."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from garlic_gpu.api import reconstruct
from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io import as_events, open_source
from garlic_gpu.io.jagged import Jagged

PHOTON_COLOURS = (
    "#e6194b #2a7de1 #f58231 #2ca02c #911eb4 #11b5c9 #e0b000 #f032e6 #8c564b #00806b #7b68ee #9bc400".split()
)
OTHER_COLOUR, TRACK_COLOUR, ECAL_COLOUR, INK = "#b4bac4", "#46506380", "#eef1f6", "#1c2330"
ZOOM_RADIUS = 0.09  # rad
LABELLED_PHOTONS = 12
TRACK_POINTS = 120


@dataclass(frozen=True)
class _Scene:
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
    hit_photon: np.ndarray


def show(events: ak.Array | str | Path, entry: int = 0, result: ak.Array | None = None, **options: Any) -> Figure:
    """Draw event number `entry` of `events`, an array or a file: hits coloured by photon, tracks and seeds.

    `result` is the reconstruction of all of `events`, made with `hits=True`; seeds need `details=True` too.
    Without it, the one event is reconstructed, and `options` go to `reconstruct`.
    """
    event, detector = _one_event(events, entry, options.pop("detector", None), options.pop("tracks", "file"))
    if result is None:
        result = reconstruct(event, **{**options, "hits": True, "details": True})
    else:
        result = result[entry : entry + 1 or None]
        _check_result(result, event)
    scene = _scene(event, result)

    figure = Figure(figsize=(13, 7.6))
    left = figure.add_gridspec(2, 1, left=0.055, right=0.31, bottom=0.07, top=0.9, hspace=0.26)
    _draw_overview(figure.add_subplot(left[0]), figure.add_subplot(left[1]), scene, detector)
    _draw_zoom(figure.add_axes((0.37, 0.07, 0.42, 0.83)), figure.add_axes((0.8, 0.07, 0.19, 0.83)), scene, detector)
    name = Path(event["file"][0]).name
    title = (
        f"{name + ', ' if name else ''}entry {event['entry'][0]}: {len(scene.hits):,} hits, "
        f"{len(event['tracks'][0])} tracks, {len(scene.photons)} photons with {scene.photon_energies.sum():.1f} GeV"
    )
    figure.text(0.015, 0.975, title, va="center", size=12, color=INK, parse_math=False)
    _draw_key(figure)
    return figure


def _one_event(events: ak.Array | str | Path, entry: int, detector: Any, tracks: str) -> tuple[ak.Array, Detector]:
    if isinstance(events, str | Path):
        with open_source(events, detector, tracks) as source:
            start = _checked_entry(entry, source.n_events, str(events))
            return source.read(start, start + 1), source.detector
    start = _checked_entry(entry, len(events), "the array")
    return as_events(events[start : start + 1], detector, tracks)


def _checked_entry(entry: int, n_events: int, holder: str) -> int:
    if not -n_events <= entry < n_events:
        raise InputError(f"there is no entry {entry}: {holder} has {n_events} events, and entries count from 0")
    return entry % n_events


def _check_result(result: ak.Array, event: ak.Array) -> None:
    if "hit_photon" not in result.fields:
        raise InputError("the result does not say which hits are whose; make it with hits=True, or leave it out")
    if len(result) != 1 or len(result["hit_photon"][0]) != len(event["hits"][0]):
        raise InputError("the result is not that of these events; pass the same events, in the same order")


def _points(rows: Jagged, prefix: str = "") -> np.ndarray:
    return np.stack([rows[prefix + axis] for axis in "xyz"], axis=1, dtype=float)


def _scene(event: ak.Array, result: ak.Array) -> _Scene:
    hits, tracks, photons = (Jagged.from_awkward(rows) for rows in (event["hits"], event["tracks"], result["photons"]))
    hit_photon = Jagged.from_awkward(result["hit_photon"])[""].astype(int)
    seeds, ends, reaches = np.empty((0, 3)), _points(tracks), np.ones(tracks.n_rows, bool)
    if {"seeds", "impacts"} <= set(result.fields):
        seeds, impacts = _points(Jagged.from_awkward(result["seeds"])), Jagged.from_awkward(result["impacts"])
        reaches = impacts["reaches"].astype(bool)
        ends[reaches] = _points(impacts)[reaches]
    positions = _points(photons, "position.")
    colours = to_rgba_array(PHOTON_COLOURS)[_colour_apart(positions)]
    # Other hits first, so that photons lie on top; within each, the strongest last.
    order = np.lexsort((hits["energy"], hit_photon >= 0))
    return _Scene(
        hits=_points(hits)[order],
        hit_colours=np.concatenate([colours, to_rgba_array(OTHER_COLOUR)])[hit_photon[order]],
        hit_energies=hits["energy"][order],
        photons=positions,
        photon_colours=colours,
        photon_energies=photons["energy"],
        seeds=seeds,
        impacts=ends[reaches],
        tracks=_trajectories(tracks, ends),
        hit_photon=hit_photon[order],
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
    start = _points(tracks, "first.")
    phi, omega, slope = (tracks[f"first.{name}"].astype(float)[:, None] for name in ("phi", "omega", "tan_lambda"))
    longest = 1.6 * np.linalg.norm(ends - start, axis=1, keepdims=True) / np.hypot(1, slope)
    arc = np.minimum(longest, 2 * np.pi / np.maximum(np.abs(omega), 1e-9)) * np.linspace(0, 1, TRACK_POINTS)
    chord, heading = arc * np.sinc(omega * arc / (2 * np.pi)), phi - omega * arc / 2
    paths = start[:, None] + np.stack([chord * np.cos(heading), chord * np.sin(heading), arc * slope], axis=2)
    last = np.linalg.norm(paths - ends[:, None], axis=2).argmin(axis=1)
    return [path[: index + 1] for path, index in zip(paths, last, strict=True)]


def _draw_hits(axes: Axes, places: np.ndarray, colours: np.ndarray, sizes: np.ndarray | float) -> None:
    axes.scatter(places[:, 0], places[:, 1], sizes, colours, marker="s", linewidths=0, zorder=3, rasterized=True)


def _style(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set_title(title, loc="left", size=10, color=INK, y=1)
    axes.set_xlabel(x_label, size=9, labelpad=2)
    axes.set_ylabel(y_label, size=9, labelpad=1)
    axes.tick_params(labelsize=8, color=OTHER_COLOUR)
    axes.locator_params(nbins=5)
    axes.spines[:].set_color(OTHER_COLOUR)


def _draw_overview(across: Axes, along: Axes, scene: _Scene, detector: Detector) -> None:
    barrel, endcap = detector.barrel, detector.endcap
    inner, outer = barrel.inner_radius, barrel.inner_radius + barrel.layer_depth[-1]
    back = endcap.z + endcap.layer_depth[-1]
    corners = barrel.phi0 + (np.arange(barrel.sides) + 0.5) * 2 * np.pi / barrel.sides
    for apothem, colour in (outer, ECAL_COLOUR), (inner, "white"):
        radius = apothem / np.cos(np.pi / barrel.sides)
        across.fill(radius * np.cos(corners), radius * np.sin(corners), color=colour)
    for side in -1, 1:
        along.fill_between([-barrel.half_length, barrel.half_length], side * inner, side * outer, color=ECAL_COLOUR)
        for end in -1, 1:
            reach = side * endcap.hole_radius, side * endcap.outer_radius
            along.fill_between([end * endcap.z, end * back], *reach, color=ECAL_COLOUR)
    size = 1.1 * max(outer, endcap.outer_radius)
    for axes, view, width in (across, [0, 1], size), (along, [2, 1], 1.05 * max(back, barrel.half_length)):
        axes.add_collection(LineCollection([path[:, view] for path in scene.tracks], colors=TRACK_COLOUR, lw=0.5))
        _draw_hits(axes, scene.hits[:, view], scene.hit_colours, 1.5)
        axes.set(xlim=(-width, width), ylim=(-size, size), aspect="equal")
    _style(across, "Along the beam", "x (mm)", "y (mm)")
    _style(along, "From the side", "z (mm)", "y (mm)")
    if len(scene.hits):
        centre = _zoom_centre(scene)
        for axes, view in (across, [0, 1]), (along, [2, 1]):
            axes.plot(*centre[view], "o", ms=26, mfc="none", mec=INK, mew=0.8, zorder=4)


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.linalg.norm(points, axis=-1, keepdims=True)


def _zoom_centre(scene: _Scene) -> np.ndarray:
    """The middle of the richest group of photons or, without photons, the strongest hit."""
    if not len(scene.photons):
        return scene.hits[-1]
    directions = _unit(scene.photons)
    near = directions @ directions.T > np.cos(ZOOM_RADIUS)
    group = scene.photons[near[np.argmax(near @ np.log1p(scene.photon_energies))]]
    return (group.min(axis=0) + group.max(axis=0)) / 2


def _draw_zoom(front: Axes, side: Axes, scene: _Scene, detector: Detector) -> None:
    """Both views follow the lines from the origin, so that a photon is a spot in one and level in the other."""
    _style(front, "The circled region, seen from the origin (labels in GeV)", "Along φ (mm)", "Along θ (mm)")
    _style(side, "The same, in depth", "Beyond the region's centre (mm)", "")
    side.tick_params(labelleft=False)
    if not len(scene.hits):
        return
    centre = _zoom_centre(scene)
    distance, phi = np.linalg.norm(centre), np.arctan2(centre[1], centre[0])
    axis, along_phi = centre / distance, np.array([-np.sin(phi), np.cos(phi), 0])
    frame = np.stack([along_phi, np.cross(along_phi, axis), axis])
    half_width = 1.15 * ZOOM_RADIUS * distance
    half_height = half_width * front.bbox.height / front.bbox.width

    def project(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of offsets along phi and theta and in depth, of the points that are in view; and which those are."""
        local = points @ frame.T
        offsets = local[:, :2] * distance / np.maximum(local[:, 2:], 1e-3)
        shown = (local[:, 2] > 0) & (np.abs(offsets) < (half_width, half_height)).all(axis=1)
        return np.column_stack([offsets, local[:, 2] - distance])[shown], shown

    hits, shown = project(scene.hits)
    sizes = 2.5 * np.sqrt(scene.hit_energies[shown].clip(0) / detector.barrel.gev_per_mip[0]).clip(1, 12)
    _draw_hits(front, hits[:, [0, 1]], scene.hit_colours[shown], sizes)
    _draw_hits(side, hits[:, [2, 1]], scene.hit_colours[shown], 0.6 * sizes)
    for points, mark in (scene.seeds, _SEED), (scene.impacts, _IMPACT):
        places = project(points)[0]
        front.plot(places[:, 0], places[:, 1], zorder=4, **mark)
        side.plot(places[:, 2], places[:, 1], zorder=4, **mark)
    places, shown = project(scene.photons)
    _label_photons(front, places, scene.photon_energies[shown], scene.photon_colours[shown], half_width / 8)
    front.set(xlim=(-half_width, half_width), ylim=(-half_height, half_height))
    side.set(ylim=(-half_height, half_height))


def _label_photons(axes: Axes, places: np.ndarray, energies: np.ndarray, colours: np.ndarray, gap: float) -> None:
    """Each label goes to the side of its photon that is farthest from other photons and labels."""
    angles = np.pi / 4 * np.arange(1, 9)
    taken, outline = places[:, :2], [withStroke(linewidth=3, foreground="white")]
    for place, energy, colour in list(zip(places[:, :2], energies, colours, strict=True))[:LABELLED_PHOTONS]:
        choices = place + gap * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        crowding = np.exp(-((np.linalg.norm(choices[:, None] - taken, axis=2) / gap) ** 2)).sum(axis=1)
        outside = (np.abs(choices) > 7.5 * gap).any(axis=1)
        x, y = chosen = choices[np.argmin(crowding + outside)]
        taken = np.vstack([taken, chosen])
        style: dict[str, Any] = {"size": 10, "weight": "bold", "ha": "center", "va": "center", "zorder": 5}
        axes.text(x, y, f"{energy:.1f}", color=colour, path_effects=outline, **style)


_SEED: dict[str, Any] = {"marker": "o", "ms": 5, "mfc": "white", "mec": INK, "mew": 0.9, "ls": ""}
_IMPACT: dict[str, Any] = {"marker": "x", "ms": 7, "color": INK, "mew": 1.5, "ls": ""}


def _draw_key(figure: Figure) -> None:
    key = [
        Line2D([], [], marker="s", ls="", color=PHOTON_COLOURS[0], label="Hits, by photon"),
        Line2D([], [], marker="s", ls="", color=OTHER_COLOUR, label="Other hits"),
        Line2D([], [], label="Seed", **_SEED),
        Line2D([], [], label="Track at the ECAL", **_IMPACT),
    ]
    figure.legend(
        handles=key, loc="upper right", ncols=4, frameon=False, fontsize=9, handletextpad=0.1, columnspacing=1
    )
