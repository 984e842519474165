"""Particles, and their links to hits and tracks. Only training and evaluation read these."""

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io.contents import PARTICLES, collections_of
from garlic_gpu.io.events import DEPOSITS
from garlic_gpu.io.jagged import Jagged
from garlic_gpu.io.references import identities, locate, name_of, read_references, relation
from garlic_gpu.io.store import Store, vector

ONLY_TRUTH = "`reco` can do without, but `train` and `evaluate` cannot"
_PARTICLE = {
    **{"pdg": "PDG", "status": "generatorStatus", "charge": "charge", "mass": "mass"},
    **{"begin": "parents_begin", "end": "parents_end"},
    **vector("momentum", "p"),
    **vector("vertex", "vertex."),
    **vector("endpoint", "endpoint."),
}


def particle_collection(store: Store, detector: Detector) -> str:
    name = store.first_of(*detector.collections.particles, *collections_of(store, PARTICLES)[:1])
    if name is None:
        raise InputError(f"{store.name} has no particles ({' or '.join(detector.collections.particles)}); {ONLY_TRUTH}")
    return name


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


def read_links(store: Store, name: str, start: int, stop: int) -> tuple[Jagged, Jagged] | None:
    """References to the reconstructed and to the simulated end, if the file has these links."""
    ends = relation(store, name, 0, "from", "rec"), relation(store, name, 1, "to", "sim")
    if ends[0] is None or ends[1] is None:
        return None
    return read_references(store, ends[0], start, stop), read_references(store, ends[1], start, stop)


def linked_particles(store: Store, references: Jagged, wanted: np.ndarray, fallback: str) -> str:
    """The collection that the wanted references point into. Old files link to a skimmed copy of the particles."""
    rows = np.flatnonzero(wanted & (references["index"] >= 0))
    if not len(rows) or references["id"][rows[0]] == store.metadata.id_of(fallback):
        return fallback
    if (name := name_of(store, references["id"][rows[0]])) is None:
        raise InputError(f"{store.name}: the truth links point to particles that were dropped; {ONLY_TRUTH}")
    return name


def normalised(hits: Jagged, particles: Jagged, hit: np.ndarray, particle: np.ndarray, weight: np.ndarray) -> Jagged:
    """Deposits from rows of hits and of particles. Weights may be fractions or GeV."""
    valid = (hit >= 0) & (particle >= 0) & (weight > 0) & np.isfinite(weight)
    hit, particle, weight = hit[valid], particle[valid], weight[valid]
    event = hits.events()[hit]
    columns = {
        "hit": hit - hits.offsets[event],
        "particle": particle - particles.offsets[event],
        "fraction": weight / np.bincount(hit, weight)[hit],
    }
    return Jagged.from_rows(hits.n_events, event, columns).typed(DEPOSITS)


def read_truth(
    store: Store, detector: Detector, hits: Jagged, tracks: Jagged | None, start: int, stop: int
) -> dict[str, Jagged]:
    """`particles` and `deposits`, given the identities of the hits and of the tracks."""
    names = detector.collections
    name = particle_collection(store, detector)
    if (links := read_links(store, names.hit_links, start, stop)) is None:
        raise InputError(f"{store.name} has no links from hits to particles ({names.hit_links}); {ONLY_TRUTH}")
    hit = locate(links[0], hits)
    if hits.n_rows > 100 and not (hit >= 0).any():
        raise InputError(f"{store.name}: {names.hit_links} points to other hits than the ECAL's; {ONLY_TRUTH}")
    name = linked_particles(store, links[1], hit >= 0, name)
    particles, known = read_particles(store, name, start, stop), identities(store, name, start, stop)
    weight = store.read(names.hit_links, {"weight": "weight"}, start, stop)["weight"]
    deposits = normalised(hits, particles, hit, locate(links[1], known), weight)

    tracked = np.zeros(particles.n_rows, bool)
    if tracks is not None and tracks.n_rows:
        if (links := read_links(store, names.track_links, start, stop)) is None:
            raise InputError(
                f"{store.name} has no links from tracks to particles ({names.track_links or 'track_links'}); "
                f"{ONLY_TRUTH}"
            )
        particle = locate(links[1], known)
        tracked[particle[particle >= 0]] = True
    return {"particles": Jagged(particles.offsets, {**particles.columns, "tracked": tracked}), "deposits": deposits}
