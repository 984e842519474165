"""A picture of one event: two views of the whole ECAL, and two of its most crowded region."""

from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from garlic_gpu.api import reconstruct
from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io import as_events, open_source
from garlic_gpu.io.reading import as_array
from garlic_gpu.plots.scene import OTHER_COLOUR, PHOTON_COLOURS, Scene, scene_of

TRACK_COLOUR, ECAL_COLOUR, INK = "#46506380", "#eef1f6", "#1c2330"
ZOOM_RADIUS = 0.09  # rad
LABELLED_PHOTONS = 12
_SEED: dict[str, Any] = {"marker": "o", "ms": 4, "mfc": "none", "mec": INK, "mew": 0.7, "ls": ""}
_IMPACT: dict[str, Any] = {"marker": "x", "ms": 7, "color": INK, "mew": 1.5, "ls": ""}


def show(events: ak.Array | str | Path, entry: int = 0, result: ak.Array | None = None, **options: Any) -> Figure:
    """Draw event number `entry` of `events`, an array or a file: hits coloured by photon, tracks and seeds.

    `result` is the reconstruction of all of `events`, made with `hits=True`; seeds need `details=True` too.
    Without it, the one event is reconstructed, and `options` go to `reconstruct`.
    """
    event, detector = _one_event(events, entry, options.pop("detector", None), options.pop("tracks", "file"))
    if result is None:
        result = reconstruct(event, **{**options, "hits": True, "details": True})
    else:
        result = as_array(result)[entry : entry + 1 or None]
        _check_result(result, event)
    scene = scene_of(event, result)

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
    events = as_array(events)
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


def _draw_hits(axes: Axes, places: np.ndarray, colours: np.ndarray, sizes: np.ndarray | float) -> None:
    axes.scatter(places[:, 0], places[:, 1], sizes, colours, marker="s", linewidths=0, zorder=3, rasterized=True)


def _style(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set_title(title, loc="left", size=10, color=INK, y=1)
    axes.set_xlabel(x_label, size=9, labelpad=2)
    axes.set_ylabel(y_label, size=9, labelpad=1)
    axes.tick_params(labelsize=8, color=OTHER_COLOUR)
    axes.locator_params(nbins=5)
    axes.spines[:].set_color(OTHER_COLOUR)


def _draw_overview(across: Axes, along: Axes, scene: Scene, detector: Detector) -> None:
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


def _zoom_centre(scene: Scene) -> np.ndarray:
    """The middle of the richest group of photons or, without photons, the strongest hit."""
    if not len(scene.photons):
        return scene.hits[-1]
    directions = _unit(scene.photons)
    near = directions @ directions.T > np.cos(ZOOM_RADIUS)
    group = scene.photons[near[np.argmax(near @ np.log1p(scene.photon_energies))]]
    return (group.min(axis=0) + group.max(axis=0)) / 2


def _draw_zoom(front: Axes, side: Axes, scene: Scene, detector: Detector) -> None:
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
    sizes = 4.5 * np.sqrt(scene.hit_energies[shown].clip(0) / detector.barrel.gev_per_mip[0]).clip(1, 8)
    _draw_hits(front, hits[:, [0, 1]], scene.hit_colours[shown], sizes)
    _draw_hits(side, hits[:, [2, 1]], scene.hit_colours[shown], 0.5 * sizes)
    for points, mark in (scene.seeds, _SEED), (scene.impacts, _IMPACT):
        places = project(points)[0]
        front.plot(places[:, 0], places[:, 1], zorder=4, **mark)
        side.plot(places[:, 2], places[:, 1], zorder=4, **mark | {"ms": 0.6 * mark["ms"]})
    places, shown = project(scene.photons)
    _label_photons(front, places, scene.photon_energies[shown], scene.photon_colours[shown], hits, half_width / 6)
    front.set(xlim=(-half_width, half_width), ylim=(-half_height, half_height))
    side.set(ylim=(-half_height, half_height))


def _label_photons(
    axes: Axes, places: np.ndarray, energies: np.ndarray, colours: np.ndarray, hits: np.ndarray, gap: float
) -> None:
    """Each label goes to the side of its photon that is clearest of hits and other labels."""
    angles = np.pi / 4 * np.arange(1, 9)
    taken, outline = hits[:, :2], [withStroke(linewidth=3, foreground="white")]
    for place, energy, colour in list(zip(places[:, :2], energies, colours, strict=True))[:LABELLED_PHOTONS]:
        choices = place + gap * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        crowding = np.exp(-((np.linalg.norm(choices[:, None] - taken, axis=2) / (0.4 * gap)) ** 2)).sum(axis=1)
        outside = (np.abs(choices) > 5.6 * gap).any(axis=1)
        x, y = chosen = choices[np.argmin(crowding + 1e6 * outside)]
        taken = np.vstack([taken, np.tile(chosen, (200, 1))])  # a label weighs as much as a shower
        style: dict[str, Any] = {"size": 10, "weight": "bold", "ha": "center", "va": "center", "zorder": 5}
        axes.text(x, y, f"{energy:.1f}", color=colour, path_effects=outline, **style)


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
