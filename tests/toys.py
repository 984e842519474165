"""Hand-built events whose answers are known: showers drawn from textbook profiles, and exact helices."""

import awkward as ak
import numpy as np

import garlic_gpu
from garlic_gpu.compute import select_device
from garlic_gpu.engine import batch_of
from garlic_gpu.io import as_events
from garlic_gpu.stages.index import build_index
from garlic_gpu.stages.tracks import project_tracks

ILD = garlic_gpu.load_detector("ild")
CPU = select_device("cpu")
DEPTHS = np.array(ILD.barrel.layer_depth)
MIP = np.array(ILD.barrel.gev_per_mip)
FRONT = ILD.barrel.inner_radius


def cells(layer, y, z, energy):
    """Deposits on the barrel's face at +x, gathered into cells: rows of x, y, z, energy."""
    cell = np.column_stack([layer, np.floor(y / ILD.cell_size), np.floor(z / ILD.cell_size)]).astype(int)
    cell, inverse = np.unique(cell, axis=0, return_inverse=True)
    return np.column_stack(
        [FRONT + DEPTHS[cell[:, 0]], (cell[:, 1:] + 0.5) * ILD.cell_size, np.bincount(inverse, energy)]
    )


def shower(y, z, energy, seed=0):
    """The deposits of a photon from the origin that meets the face at (y, z): layer, y, z, energy."""
    random = np.random.default_rng(seed)
    n = int(energy / 0.014)
    depth = random.gamma(1 + 0.5 * (np.log(energy / 0.008) + 0.5), 2.0, n)
    slant = np.linalg.norm([FRONT, y, z]) / FRONT
    layer = np.minimum(np.searchsorted(np.cumsum(ILD.barrel.layer_x0) * slant, depth), 29)
    # A narrow core that widens with depth, and a halo.
    scale = np.where(random.random(n) < 0.8, 1 + 0.4 * depth, 6 + 1.0 * depth)
    share = random.uniform(0, 0.98, n)
    radius, angle = scale * np.sqrt(share / (1 - share)), random.uniform(0, 2 * np.pi, n)
    grown = (FRONT + DEPTHS[layer]) / FRONT
    weight = MIP[layer] / MIP[0]
    kept = random.random(n) < 1 / weight
    deposit = (weight * (0.3 + random.exponential(0.7, n)))[kept]
    across = y * grown + radius * np.cos(angle), z * grown + radius * np.sin(angle)
    return layer[kept], across[0][kept], across[1][kept], deposit * energy / deposit.sum()


def muon(y, z):
    """The deposits of a stiff track from the origin."""
    grown = (FRONT + DEPTHS) / FRONT
    return np.arange(30), y * grown, z * grown, 1.1 * MIP


def stiff_track(y, z, momentum, charge=1):
    """At the face, heading away from the origin."""
    across = np.hypot(FRONT, y)
    omega = charge * 2.99792458e-4 * ILD.field * np.hypot(across, z) / (momentum * across)
    return {"x": FRONT, "y": y, "z": z, "phi": np.arctan2(y, FRONT), "omega": omega, "tan_lambda": z / across}


def event_of_hits(hits, tracks=()):
    """One event from rows of x, y, z, energy."""
    hits = np.reshape(hits, (-1, 4))
    names = "x", "y", "z", "phi", "omega", "tan_lambda"
    return ak.Array(
        {
            "hits": ak.zip(dict(zip(("x", "y", "z", "energy"), hits.T, strict=True)))[None],
            "tracks": ak.zip({name: np.array([track[name] for track in tracks], float) for name in names})[None],
        }
    )


def event(*deposits, tracks=()):
    return event_of_hits(cells(*map(np.concatenate, zip(*deposits, strict=True))) if deposits else [], tracks)


def reconstruct(events, preset, **options):
    return garlic_gpu.reconstruct(events, preset, "cpu", detector=ILD, hits=True, **options)


def indexed(events, detector=ILD):
    batch = batch_of(as_events(events, detector)[0])
    index = build_index(CPU, detector, batch)
    return index, project_tracks(index, batch)
