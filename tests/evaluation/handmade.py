"""Events whose truth is plain by construction. Everything heads for the ILD barrel face at x = 1804.8 mm."""

import awkward as ak
import numpy as np

FACE = 1804.8


def point(x, y=0.0, z=0.0):
    return {"x": float(x), "y": float(y), "z": float(z)}


def particle(pdg, energy, y=0.0, z=0.0, *, x=FACE, status=1, parent=-1, charge=0, born=None, ends=None, tracked=False):
    """A massless particle whose momentum is along the line from the origin to (x, y, z)."""
    px, py, pz = energy * np.array([x, y, z]) / np.linalg.norm([x, y, z])
    return {
        "pdg": pdg,
        "status": status,
        "charge": float(charge),
        "parent": parent,
        "px": px,
        "py": py,
        "pz": pz,
        "mass": 0.0,
        "vertex": born or point(0),
        "endpoint": ends or point(1.01 * x, 1.01 * y, 1.01 * z),
        "tracked": tracked,
    }


def track(y, z=0.0, x=FACE, omega=1e-5):
    state = {**point(x, y, z), "phi": 0.0, "omega": omega, "tan_lambda": 0.0}
    return {**state, "first": state}


def _typed(items, example):
    return ak.Array([[*items, example]])[:, :-1]


def event(particles, hits, tracks=()):
    """`hits` has a {particle: GeV} for each hit; the key None is noise."""
    deposits = [
        {"hit": hit, "particle": source, "fraction": energy / sum(sources.values())}
        for hit, sources in enumerate(hits)
        for source, energy in sources.items()
        if source is not None
    ]
    cell = {**point(FACE + 6.8), "energy": 0.0, "layer": 0}
    return ak.Array(
        {
            "hits": _typed([{**cell, "energy": float(sum(sources.values()))} for sources in hits], cell),
            "tracks": _typed(tracks, track(0)),
            "particles": _typed(particles, particle(22, 1)),
            "deposits": _typed(deposits, {"hit": 0, "particle": 0, "fraction": 0.0}),
        }
    )


def cluster(energy, y=0.0, z=0.0):
    return {"energy": float(energy), "position": point(FACE, y, z)}


def table(photons, hit_photon):
    return ak.Array({"photons": _typed(photons, cluster(1)), "hit_photon": _typed(hit_photon, 0)})
