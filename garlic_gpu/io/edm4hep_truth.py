"""Particles, and their links to hits and tracks. Reconstruction reads these only under `--tracks truth`."""

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io import contents
from garlic_gpu.io.edm4hep_simulated import read_steps
from garlic_gpu.io.events import DEPOSITS
from garlic_gpu.io.jagged import Jagged, merge
from garlic_gpu.io.recognition import simulated_collections
from garlic_gpu.io.references import (
    REFERENCE,
    collection_counts,
    identities,
    locate,
    name_of,
    read_floats,
    read_references,
    relation,
)
from garlic_gpu.io.store import Store, vector

ONLY_TRUTH = "`reco` can do without, but `train` and `evaluate` cannot"
_PARTICLE = {
    **vector("momentum", "p"),
    **vector("vertex", "vertex."),
    **vector("endpoint", "endpoint."),
    "pdg": "PDG",
    "status": "generatorStatus",
    "charge": "charge",
    "mass": "mass",
    "begin": "parents_begin",
    "end": "parents_end",
}


def particle_collection(store: Store, detector: Detector) -> str | None:
    return store.first_of(*detector.collections.particles, *contents.collections_of(store, contents.PARTICLES)[:1])


def read_particles(store: Store, name: str, start: int, stop: int) -> Jagged:
    """All of a particle's columns but `tracked`."""
    particles = store.read(name, _PARTICLE, start, stop)
    if (source := relation(store, name, 0, "parents")) is None:
        raise InputError(f"{store.name}: the parents of {name} were dropped; keep the branch _{name}_parents")
    parents = store.read(source, {"index": "index"}, start, stop)
    event, begin = particles.events(), particles["begin"].astype(np.int64)
    rows = np.flatnonzero((particles["end"] > begin) & parents.holds(event, begin))
    index = parents["index"][parents.offsets[event[rows]] + begin[rows]]
    parent = np.full(particles.n_rows, -1)
    parent[rows] = np.where(particles.holds(event[rows], index), index, -1)
    return Jagged(particles.offsets, {**particles.columns, "parent": parent})


def _read_links(store: Store, name: str, start: int, stop: int) -> tuple[Jagged, Jagged] | None:
    """References to the reconstructed and to the simulated end, if the file has these links."""
    first, second = relation(store, name, 0, "from", "rec"), relation(store, name, 1, "to", "sim")
    if first is None or second is None:
        return None
    return read_references(store, first, start, stop), read_references(store, second, start, stop)


def _normalised(hits: Jagged, particles: Jagged, hit: np.ndarray, particle: np.ndarray, weight: np.ndarray) -> Jagged:
    """Deposits from rows of hits and of particles, in the order of events. Weights may be fractions or GeV."""
    valid = (hit >= 0) & (particle >= 0) & (weight > 0) & np.isfinite(weight)
    hit, particle, weight = hit[valid], particle[valid], weight[valid]
    event = hits.events()[hit]
    columns = {
        "hit": hit - hits.offsets[event],
        "particle": particle - particles.offsets[event],
        "fraction": weight / np.bincount(hit, weight)[hit],
    }
    return Jagged.from_rows(hits.n_events, event, columns).typed(DEPOSITS)


def read_deposits(
    store: Store, detector: Detector, collections: tuple[str, ...], particles: str, start: int, stop: int
) -> tuple[str, Jagged]:
    """The collection of particles that made the calibrated hits, and their deposits."""
    name = detector.collections.hit_links
    if (links := _read_links(store, name, start, stop)) is None:
        return particles, _from_simulated(store, detector, collections, particles, start, stop)
    hits = merge([identities(store, collection, start, stop) for collection in collections], REFERENCE)
    hit = locate(links[0], hits)
    if hits.n_rows > 100 and not (hit >= 0).any():
        raise InputError(f"{store.name}: {name} has no links from the ECAL's hits; {ONLY_TRUTH}")
    # Old files link to a skimmed copy of the particles.
    for target in links[1]["id"][(hit >= 0) & (links[1]["index"] >= 0)][:1].tolist():
        if (linked := name_of(store, target)) is None:
            raise InputError(f"{store.name}: {name} points to particles that were dropped; {ONLY_TRUTH}")
        particles = linked
    known = identities(store, particles, start, stop)
    particle = locate(links[1], known)
    if (hit >= 0).sum() > 100 and not (particle[hit >= 0] >= 0).any():
        raise InputError(f"{store.name}: {name} points to particles that were dropped; {ONLY_TRUTH}")
    weight = store.read(name, {"weight": "weight"}, start, stop)["weight"]
    return particles, _normalised(hits, known, hit, particle, weight)


def _from_simulated(
    store: Store, detector: Detector, collections: tuple[str, ...], particles: str, start: int, stop: int
) -> Jagged:
    """SiD's chain writes no links to particles, but a hit keeps the cellID of the simulated hit that it came from."""
    missing = f"{store.name} has no links from hits to particles ({detector.collections.hit_links}); {ONLY_TRUTH}"
    simulated = simulated_collections(store, detector)
    if not simulated or not all("cellID" in store.members(name) for name in (*collections, *simulated)):
        raise InputError(missing)
    known = identities(store, particles, start, stop)
    parts = []
    for name in simulated:
        cells = read_floats(store, name, vector("position"), start, stop)
        if (steps := read_steps(store, name, cells, detector, known, start, stop)) is None:
            raise InputError(missing)
        cell_ids = store.read(name, {"id": "cellID"}, start, stop)["id"]
        parts.append(Jagged(steps.offsets, {**steps.columns, "id": cell_ids[steps["cell"]]}))
    steps = merge(parts, {"id": np.uint64, "energy": np.float64, "particle": np.int64})
    hits = merge([store.read(name, {"id": "cellID"}, start, stop) for name in collections], {"id": np.uint64})

    cell = np.unique(np.concatenate([hits["id"], steps["id"]]), return_inverse=True)[1]
    key = np.unique(np.concatenate([hits.events(), steps.events()]) * len(cell) + cell, return_inverse=True)[1]
    hit_of_key = np.full(len(key), -1)
    hit_of_key[key[: hits.n_rows]] = np.arange(hits.n_rows)
    hit, particle = hit_of_key[key[hits.n_rows :]], steps["particle"]
    valid = (hit >= 0) & (particle >= 0)
    pairs, pair = np.unique(hit[valid] * known.n_rows + particle[valid], return_inverse=True)
    return _normalised(hits, known, *np.divmod(pairs, max(known.n_rows, 1)), np.bincount(pair, steps["energy"][valid]))


def read_tracked(store: Store, detector: Detector, particles: str, start: int, stop: int) -> np.ndarray:
    """Whether each particle has a track in the file."""
    known, names = identities(store, particles, start, stop), detector.collections
    tracked = np.zeros(known.n_rows, bool)
    if not collection_counts(store, names.tracks, start, stop).any():
        return tracked
    for name in names.track_links:
        if links := _read_links(store, name, start, stop):
            particle = locate(links[1], known)
            tracked[particle[particle >= 0]] = True
            return tracked
    raise InputError(
        f"{store.name} has no links from tracks to particles ({' or '.join(names.track_links) or 'track_links'}); "
        f"{ONLY_TRUTH}, unless you pass --tracks truth"
    )
