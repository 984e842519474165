"""Drafts a detector description from a file's hits, and marks what they cannot show."""

import json
import os
import re
import textwrap
import tomllib
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from garlic_gpu.detector.description import MAX_LAYERS, Detector
from garlic_gpu.detector.helix import GEV_PER_TESLA_MM
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.io import contents, survey
from garlic_gpu.io.edm4hep_hits import layer_numbers
from garlic_gpu.io.edm4hep_simulated import read_last_points
from garlic_gpu.io.edm4hep_truth import particle_collection, read_particles
from garlic_gpu.io.paths import existing_file
from garlic_gpu.io.recognition import no_collections
from garlic_gpu.io.references import identities, read_references
from garlic_gpu.io.root_stores import open_store
from garlic_gpu.io.store import Store, vector

ENOUGH_HITS, MIN_HITS = 300_000, 200
# What ILD, CLD and SiD have in common, for what hits cannot show.
USUAL_X0, GEV_PER_MIP_AND_X0, GEV_PER_MM_OF_SILICON, MOLIERE_PER_MM_X0 = 24.0, 0.01, 3e-4, 2.1
FRONT = "half a layer before the first silicon"
HEADER = """\
# Drafted by `garlic-gpu inspect --describe` from {hits:,} hits.
# Before you use it, check the lines marked ESTIMATED and fill in those marked NOT INFERRED, whose values are guesses.
"""


@dataclass(frozen=True)
class Marked:
    value: Any
    mark: str


def estimated(value: Any, how: str) -> Marked:
    return Marked(value, f"ESTIMATED: {how}")


def guessed(value: Any, what: str) -> Marked:
    return Marked(value, f"NOT INFERRED: {what}")


@dataclass(frozen=True)
class Part:
    """The hits of the barrel or of the endcaps."""

    points: np.ndarray
    energy: np.ndarray
    layer: np.ndarray | None


def draft_description(path: str | os.PathLike[str]) -> str:
    """A detector file, as TOML, that loads as it is."""
    with closing(open_store(existing_file(path))) as store:
        names, simulated = _ecal_collections(store)
        totals = np.cumsum(np.sum([store.counts(name, 0, store.n_events) for name in names], axis=0))
        stop = min(int(np.searchsorted(totals, ENOUGH_HITS)) + 1, store.n_events)
        parts = {name: _read(store, name, stop) for name in names}
        in_barrel = [name for name in names if _is_barrel(name, parts[name])]
        in_endcap = sorted(set(names) - set(in_barrel), key=lambda name: (-len(parts[name].energy), name))
        barrel, endcap = (_joined([parts[name] for name in side]) for side in (in_barrel, in_endcap))
        if len(barrel.energy) < MIN_HITS:
            raise InputError(
                f"{store.name} has {len(barrel.energy)} barrel hits in {', '.join(names)}; a description needs at "
                f"least {MIN_HITS}, and is best drafted from jets"
            )
        settings = {
            "format_version": 1,
            "name": guessed(re.sub(r"\W+", "_", Path(store.name).name.partition(".")[0]) or "new", "your name for it"),
            "field": guessed(3.5, "the solenoid's field, tesla"),
            **_measure(store.name, barrel, endcap, simulated),
            "collections": _collections(store, in_barrel + in_endcap, simulated, stop),
        }
        if field := _field(store, _checked(settings, store.name), stop):
            settings["field"] = estimated(field, "from the bending of particles between simulated tracker hits")
    return HEADER.format(hits=len(barrel.energy) + len(endcap.energy)) + _toml(settings)


def _ecal_collections(store: Store) -> tuple[list[str], bool]:
    if not (cells := contents.cell_collections(store)):
        raise InputError(no_collections(store, None))
    ecal = [name for name in cells if re.search("ecal|emcal", name, re.IGNORECASE)] or cells
    ecal = [name for name in ecal if not re.search("ScHits|GapHits|Digi", name)] or ecal
    calibrated = [name for name in ecal if contents.kind_of(store, name) == contents.CALIBRATED]
    return calibrated or ecal, not calibrated


def _read(store: Store, name: str, stop: int) -> Part:
    hits = store.read(name, {**vector("position"), "energy": "energy"}, 0, stop)
    points = np.array([hits[axis] for axis in "xyz"], np.float64)
    good = np.isfinite(points).all(0) & np.isfinite(hits["energy"]) & (hits["energy"] > 0)
    plausible = (n for n in layer_numbers(store, name, 0, stop) if n.any() and n.min() >= 0 and n.max() < MAX_LAYERS)
    layer = next(plausible, None)
    return Part(points[:, good], hits["energy"][good], None if layer is None else layer[good])


def _joined(parts: list[Part]) -> Part:
    parts = [Part(np.empty((3, 0)), np.empty(0), np.empty(0, int)), *(part for part in parts if len(part.energy))]
    layers = [part.layer for part in parts if part.layer is not None]
    layer = np.concatenate(layers) if len(layers) == len(parts) else None
    return Part(np.hstack([part.points for part in parts]), np.concatenate([part.energy for part in parts]), layer)


def _is_barrel(name: str, part: Part) -> bool:
    if named := re.search("(barrel)|endcap|ring|plug", name, re.IGNORECASE):
        return bool(named[1])
    z = np.abs(part.points[2])
    return bool(len(z)) and z.min() < z.max() / 2


def _measure(file: str, barrel: Part, endcap: Part, simulated: bool) -> dict[str, Any]:
    xy, first = np.unique(barrel.points[:2].round(3), axis=1, return_index=True)
    sides, phi0, share = survey.polygon(xy) if len(first) > 2 else (4, 0.0, 0.0)
    numbered = barrel.layer is not None and endcap.layer is not None
    radii = survey.layer_heights(
        survey.apothem(xy, sides, phi0), barrel.layer[first] if numbered and barrel.layer is not None else None
    )
    if share < 0.7 or np.isfinite(radii).sum() < 4 or not (cell := survey.cell_size(barrel.points[2])):
        raise InputError(
            f"{file}: the barrel's hits do not lie in square cells, in mm, on the flat layers of a polygon, which is "
            "the only kind of ECAL that garlic-gpu describes"
        )
    z = np.abs(endcap.points[2])
    zs = survey.layer_heights(z, endcap.layer if numbered else None) if len(z) else np.empty(0)
    if numbered and np.isnan(radii[0]) and np.isnan(zs[:1]).all():  # layers count from 1
        radii, zs = radii[1:], zs[1:]
    n_layers = max(len(radii), len(zs)) if numbered else len(radii)
    unseen = n_layers - int(np.isfinite(radii).sum())
    radii = survey.filled(radii, n_layers)
    front = (radii[2] - radii[0]) / 4
    depth = radii - radii[0] + front
    how = f"the layers that have hits{f', and {unseen} between them' if unseen else ''}; add any behind the last"

    longest = np.abs(barrel.points[2]).max() + cell / 2
    seen = np.flatnonzero(np.isfinite(zs))
    endcap_depth = guessed(depth, "copied from the barrel, since too few of the endcap's layers have hits")
    if len(seen) == n_layers:
        face = estimated(zs[0] - front, FRONT)
        endcap_depth = estimated(zs - zs[0] + front, "the layers that have hits")
    elif numbered and len(seen):
        face = estimated(np.median(zs[seen] - depth[seen]), "if the layers are as in the barrel")
    else:
        face = guessed(z.min() - front if len(z) else longest + 100, "the endcap's front face")
    faces = len(np.unique(np.rint((np.arctan2(xy[1], xy[0]) - phi0) * sides / (2 * np.pi)) % sides))
    around = survey.apothem(endcap.points[:2], sides, phi0)
    edge = "the edge; hits only show how far it reaches at least"

    scale = _energy_scale(barrel, np.abs(survey.apothem(barrel.points[:2], sides, phi0)), radii, simulated)
    stack = {key: scale.pop(key) for key in ("layer_x0", "gev_per_mip")}
    return {
        "cell_size": cell,
        "moliere_radius": guessed(MOLIERE_PER_MM_X0 * depth[-1] / USUAL_X0, "scaled by the ECAL's thickness"),
        **scale,
        "barrel": {
            "sides": sides if faces > 2 else guessed(sides, f"only {faces} of the faces have hits"),
            "phi0": phi0,
            "inner_radius": estimated(radii[0] - front, FRONT),
            "half_length": guessed(max(longest, face.value - 100), edge),
            "layer_depth": estimated(depth, how),
            **stack,
        },
        "endcap": {
            "z": face,
            "hole_radius": guessed(min(around.min(initial=np.inf), 0.1 * face.value), edge),
            "outer_radius": guessed(max(around.max(initial=0), radii[-1]), edge),
            "layer_depth": endcap_depth,
            **stack,
        },
    }


def _energy_scale(barrel: Part, heights: np.ndarray, radii: np.ndarray, simulated: bool) -> dict[str, Any]:
    x0 = "from the absorber's thickness; here the usual 24 X0 in all"
    if simulated:
        mip, even = survey.mip_peak(barrel.energy), np.full(len(radii), USUAL_X0 / len(radii))
        return {
            "silicon_thickness": estimated(mip / GEV_PER_MM_OF_SILICON, "from the MIP's deposit"),
            "threshold": guessed(0.5, "the readout's threshold, MIPs"),
            "mip_deposit": estimated(mip, "the peak of the hits' energies, which slanted tracks raise by 10-20%"),
            "layer_x0": guessed(even, x0),
            "gev_per_mip": guessed(even * GEV_PER_MIP_AND_X0, "the calibration; training corrects a common factor"),
        }
    # The threshold is the same in every layer's MIPs, so the softest hits show where the calibration doubles.
    layer = np.searchsorted((radii[1:] + radii[:-1]) / 2, heights)
    by_layer = (barrel.energy[layer == i] for i in range(len(radii)))
    softest = np.array([np.quantile(energy, 0.02) if len(energy) >= 200 else np.nan for energy in by_layer])
    weight = np.fmax.accumulate(np.fmax(np.rint(softest / np.fmin.reduce(softest)), 1))
    energy = barrel.energy / weight[layer]
    mip = survey.mip_peak(energy)
    return {
        "silicon_thickness": guessed(0.5, "mm"),
        "threshold": estimated(round(np.quantile(energy, 0.005) / mip, 2), "the softest hits"),
        "layer_x0": guessed(USUAL_X0 * weight / weight.sum(), x0),
        "gev_per_mip": estimated(mip * weight, "the peak of the barrel hits' energies"),
    }


def _collections(store: Store, names: list[str], simulated: bool, stop: int) -> dict[str, Any]:
    tracks = contents.collections_of(store, contents.TRACKS)
    chosen: dict[str, Any] = {"hits": estimated(names, "the ECAL's calibrated hits, going by their names")}
    if simulated:
        chosen["hits"] = guessed([f"{name}Calibrated" for name in names], "the file has no calibrated hits")
        chosen["simulated_hits"] = estimated([names], "the ECAL's simulated hits, going by their names")
    final = max(tracks, key=len, default="Tracks")
    others = f"the final one of {', '.join(tracks)}" if tracks else "the file has no tracks; use --tracks truth"
    chosen["tracks"] = final if len(tracks) == 1 else guessed(final, others)
    chosen["track_links"] = [
        link[1]
        for name in store.lists()
        if (link := re.fullmatch(r"_(.+)_(from|rec)", name))
        and store.metadata.id_of(final) in read_references(store, name, 0, stop)["id"]
    ]
    return chosen


def _field(store: Store, detector: Detector, stop: int) -> float | None:
    """In a solenoid, the transverse momentum changes by q B times the transverse displacement."""
    with suppress(InputError):
        if name := particle_collection(store, detector):
            particles = read_particles(store, name, 0, stop)
            last = read_last_points(store, detector, particles, identities(store, name, 0, stop), 0, stop)
            # The change along the way is energy loss, so only the part across it counts.
            dx, dy = last[0] - particles["vertex.x"], last[1] - particles["vertex.y"]
            across = (last[3] - particles["px"]) * dy - (last[4] - particles["py"]) * dx
            moved = np.hypot(dx, dy)
            good = (moved > 200) & (particles["charge"] != 0)
            if good.any():
                field = across[good] / (moved[good] ** 2 * particles["charge"][good] * GEV_PER_TESLA_MM)
                return round(abs(float(np.median(field))), 2)
    return None


def _checked(settings: dict[str, Any], file: str) -> Detector:
    try:
        return Detector.checked(tomllib.loads(_toml(settings)), "the draft")
    except ConfigError as error:
        raise InputError(f"{file}: the hits give no consistent description ({error})") from None


def _literal(value: Any) -> str:
    if isinstance(value, np.ndarray):
        numbers = ", ".join(map(_literal, value.tolist()))
        return "[\n" + textwrap.fill(numbers, 116, initial_indent=" " * 4, subsequent_indent=" " * 4) + ",\n]"
    if isinstance(value, float | np.floating):
        return repr(round(float(value), 2) if value > 2 else float(f"{value:.5g}"))
    return json.dumps(value, ensure_ascii=False)


def _toml(settings: dict[str, Any]) -> str:
    """tomli_w writes no comments."""
    lines = []
    for key, value in settings.items():
        if isinstance(value, dict):
            lines.append(f"\n[{key}]\n{_toml(value)}".rstrip())
        elif isinstance(value, Marked):
            first, newline, rest = _literal(value.value).partition("\n")
            lines.append(f"{key} = {first}  # {' '.join(value.mark.split())}{newline}{rest}")
        else:
            lines.append(f"{key} = {value if key == 'cell_size' else _literal(value)}")
    return "\n".join(lines) + "\n"
