"""New events from old ones: showers moved against each other, and the faults of a real detector."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from garlic_gpu.detector.description import Detector
from garlic_gpu.detector.geometry import face_normals
from garlic_gpu.detector.helix import GEV_PER_TESLA_MM
from garlic_gpu.evaluation.truth import NEUTRAL_HADRON, PHOTON
from garlic_gpu.io import Jagged, build_events
from garlic_gpu.training.sample import Labelled

FAMILY_MOVE_MM, OWN_MOVE_MM = 25.0, 4.0
SOFT_MIPS = 0.9


@dataclass(frozen=True)
class Faults:
    dead_cells: float = 0.0
    """The share of cells that give no hit."""
    noise_hits: int = 0
    """Per event, at random places, just above the threshold."""
    track_smear_mm: float = 0.0
    track_scatter_mm: float = 0.0
    """At 1 GeV, falling with momentum and with long tails: material between the tracker and the ECAL."""
    lost_tracks: float = 0.0
    gain_spread: float = 0.0
    lost_soft_hits: float = 0.0
    """The share of hits under SOFT_MIPS that is lost, as with coarser production cuts or a higher threshold."""


def _rebuilt(old: Labelled, hits: Jagged, tracks: Jagged, deposit: scipy.sparse.csr_array) -> Labelled:
    deposited = np.bincount(deposit.indices, deposit.data, deposit.shape[1])
    truth = replace(old.truth, hit_offsets=hits.offsets, deposit=deposit, deposited=deposited)
    return Labelled(build_events(old.detector, {"hits": hits, "tracks": tracks}), truth, old.detector)


def _faces(points: np.ndarray, detector: Detector) -> tuple[np.ndarray, np.ndarray]:
    """Each point's face, the endcaps being the last two, and its distance over that of the face."""
    projections = points[:, :2] @ face_normals(detector)
    face = projections.argmax(axis=1)
    radius = projections[np.arange(len(points)), face] / detector.barrel.inner_radius
    in_barrel = (radius >= 1) & (np.abs(points[:, 2]) <= detector.barrel.half_length)
    endcap = detector.barrel.sides + (points[:, 2] > 0)
    return np.where(in_barrel, face, endcap), np.where(in_barrel, radius, np.abs(points[:, 2]) / detector.endcap.z)


def _face_frames(detector: Detector) -> np.ndarray:
    """For each face, two unit vectors in it."""
    nx, ny = face_normals(detector)
    barrel = [[(-y, x, 0), (0, 0, 1)] for x, y in zip(nx, ny, strict=True)]
    return np.array(barrel + 2 * [[(1, 0, 0), (0, 1, 0)]], float)


def move_neutrals(old: Labelled, random: np.random.Generator) -> Labelled:
    """Slides neutral particles' showers along their faces, so that they overlap others in new ways.

    Sisters move together, give or take a cell, so that pi0s stay pairs. Deeper hits move further, so that a
    photon still points at the origin. A shower that spans two faces, or would leave its own, stays.
    """
    truth, detector, hits = old.truth, old.detector, Jagged.from_awkward(old.events["hits"])
    links, n = truth.deposit.tocoo(), len(truth.pdg)
    points = hits.vectors()
    face, scale = (column[links.row] for column in _faces(points, detector))
    points, particle = points[links.row], links.col

    home = np.zeros(n, np.int64)
    typical = links.data >= (truth.deposited / np.maximum(np.bincount(particle, minlength=n), 1))[particle] * 0.999
    home[particle[typical]] = face[typical]
    family = np.where(truth.parent >= 0, truth.parent, np.arange(n))
    move = FAMILY_MOVE_MM * random.normal(size=(n, 2))[family] + OWN_MOVE_MM * random.normal(size=(n, 2))
    frames = _face_frames(detector)
    shift = np.einsum("pk,pkx->px", move, frames[home])
    moving = np.flatnonzero((np.isin(truth.kind, (PHOTON, NEUTRAL_HADRON)) & ~truth.tracked)[particle])
    moved = points[moving] + shift[particle[moving]] * scale[moving, None]
    stays_home = (face[moving] == home[particle[moving]]) & (_faces(moved, detector)[0] == face[moving])
    fits = np.bincount(particle[moving], links.data[moving] * stays_home, n) > 0.97 * truth.deposited
    chosen = stays_home & fits[particle[moving]]
    points[moving[chosen]] = moved[chosen]

    # Deposits that now share a cell become one hit.
    event, layer = hits.events()[links.row], hits["layer"][links.row]
    cell = np.floor(np.einsum("hx,hkx->kh", points, frames[face]) / detector.cell_size + 0.013).astype(np.int64) & 4095
    keys = (((event * 64 + face) * 64 + layer) * 4096 + cell[0]) * 4096 + cell[1]
    _, leader, hit = np.unique(keys, return_index=True, return_inverse=True)
    energy = np.bincount(hit, links.data)
    columns = dict(zip("xyz", points[leader].T, strict=True)) | {"energy": energy, "layer": layer[leader]}
    seen = energy >= 0.99 * detector.threshold * np.array(detector.barrel.gev_per_mip)[layer[leader]]
    deposit = scipy.sparse.csr_array((links.data, (hit, particle)), shape=(len(energy), n))
    merged = Jagged.from_rows(hits.n_events, event[leader], columns)
    return _rebuilt(old, merged.select(seen), Jagged.from_awkward(old.events["tracks"]), deposit[seen])


def _noise(detector: Detector, n_events: int, per_event: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    n, barrel, endcap = n_events * per_event, detector.barrel, detector.endcap
    layer = random.integers(detector.n_layers, size=n)
    radius, (nx, ny) = (
        barrel.inner_radius + np.array(barrel.layer_depth)[layer],
        face_normals(detector)[:, random.integers(barrel.sides, size=n)],
    )
    across, z = random.uniform(-1, 1, (2, n)) * [radius * np.tan(np.pi / barrel.sides), np.full(n, barrel.half_length)]
    on_barrel = np.column_stack([radius * nx - across * ny, radius * ny + across * nx, z])
    r, phi = np.sqrt(random.uniform(endcap.hole_radius**2, endcap.outer_radius**2, n)), random.uniform(0, 2 * np.pi, n)
    on_endcap = np.column_stack(
        [r * np.cos(phi), r * np.sin(phi), np.sign(z) * (endcap.z + np.array(endcap.layer_depth)[layer])]
    )
    areas = 2 * barrel.inner_radius * barrel.half_length, endcap.outer_radius**2
    points = np.where(random.random((n, 1)) < areas[0] / sum(areas), on_barrel, on_endcap)
    energy = (detector.threshold + random.exponential(0.15, n)) * np.array(barrel.gev_per_mip)[layer]
    return dict(zip("xyz", points.T, strict=True)) | {"energy": energy, "layer": layer}


def add_faults(old: Labelled, faults: Faults, random: np.random.Generator) -> Labelled:
    hits, tracks = (Jagged.from_awkward(old.events[name]) for name in ("hits", "tracks"))
    gain = np.exp(faults.gain_spread * random.normal(size=hits.n_rows) - faults.gain_spread**2 / 2)
    is_soft = hits["energy"] < SOFT_MIPS * np.array(old.detector.barrel.gev_per_mip)[hits["layer"]]
    alive = random.random(hits.n_rows) >= faults.dead_cells + faults.lost_soft_hits * is_soft
    deposit = scipy.sparse.csr_array(old.truth.deposit * gain[:, None])[alive]
    hits = Jagged(hits.offsets, hits.columns | {"energy": hits["energy"] * gain}).select(alive)
    if faults.noise_hits:
        noise = _noise(old.detector, hits.n_events, faults.noise_hits, random)
        event = np.concatenate([hits.events(), np.repeat(np.arange(hits.n_events), faults.noise_hits)])
        order = np.argsort(event, kind="stable")
        hits = Jagged.from_rows(
            hits.n_events, event[order], {k: np.concatenate([hits[k], noise[k]])[order] for k in noise}
        )
        deposit.resize(len(order), deposit.shape[1])
        deposit = deposit[order]

    points = tracks.vectors()
    face, _ = _faces(points * 1.0001, old.detector)  # a state on the front face may round to just before it
    smear = faults.track_smear_mm * random.normal(size=(len(points), 2))
    per_gev = (
        np.abs(tracks["omega"]) / np.hypot(1, tracks["tan_lambda"]) / (GEV_PER_TESLA_MM * old.detector.field + 1e-9)
    )
    smear += faults.track_scatter_mm * np.minimum(per_gev, 3)[:, None] * random.standard_t(3, (len(points), 2))
    points = points + np.einsum("tk,tkx->tx", smear, _face_frames(old.detector)[face])
    tracks = Jagged(tracks.offsets, tracks.columns | dict(zip("xyz", points.T, strict=True)))
    return _rebuilt(old, hits, tracks.select(random.random(tracks.n_rows) >= faults.lost_tracks), deposit)


def vary(old: Labelled, random: np.random.Generator, whole_energy: bool = False) -> Labelled:
    """A random variation for training. `whole_energy` leaves out the faults that would bias an energy."""
    severity = random.uniform(0, 1, 4) * (random.random(4) < 0.6)
    dead, gain, soft = np.zeros(3) if whole_energy else severity[:3] * (0.07, 0.15, 0.6)
    faults = Faults(dead, 0, 4.0 * severity[3], 12.0 * severity[3] ** 2, 0.04 * severity[3], gain, soft)
    return add_faults(move_neutrals(old, random), faults, random)
