"""What Geant4 wrote: deposits in the ECAL's silicon, and where particles last crossed the tracker."""

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io.checks import Place, check_energies
from garlic_gpu.io.contents import TRACKER_HITS, collections_of
from garlic_gpu.io.digitise import digitise, in_time
from garlic_gpu.io.edm4hep_hits import read_cells
from garlic_gpu.io.events import HITS
from garlic_gpu.io.jagged import Jagged, merge
from garlic_gpu.io.layers import layers_of
from garlic_gpu.io.references import REFERENCE, dereference, locate, read_references, related_rows, relation
from garlic_gpu.io.store import XYZ, Store, vector

_BY_SECONDARY = 1 << 30  # in a tracker hit's quality: made by a secondary that was not stored, in its parent's name
_MIN_MOMENTUM_SHARE = 0.02  # below this an electron's last hit says nothing of where its energy goes


def read_steps(
    store: Store, name: str, cells: Jagged, detector: Detector, particles: Jagged | None, start: int, stop: int
) -> Jagged | None:
    """A collection's contributions within the time window; None if they were dropped.

    Columns: `cell`, a row of `cells`; `energy`; and `particle`, a row of the identities `particles` if they are given.
    """
    source = relation(store, name, 0, "contributions")
    if source is None or "contributions_end" not in store.members(name):
        return None

    def read_owner(owner: str) -> Jagged:
        steps = store.read(owner, {"energy": "energy", "time": "time"}, start, stop)
        makers = relation(store, owner, 0, "particle")
        particle = np.full(steps.n_rows, -1)
        if particles is not None and makers is not None:
            particle = locate(read_references(store, makers, start, stop), particles)
        return Jagged(steps.offsets, {**steps.columns, "particle": particle})

    dtypes = {"energy": np.float32, "time": np.float32, "particle": np.int64}
    steps = dereference(store, read_references(store, source, start, stop), read_owner, dtypes)
    if steps is None or (cells.n_rows and not steps.n_rows):
        return None
    check_energies(steps, Place(f"{store.name}, {name}", start), "contribution")
    spans = store.read(name, {"begin": "contributions_begin", "end": "contributions_end"}, start, stop)
    cell, rows = related_rows(store, name, spans, steps)
    distance = np.sqrt(sum(cells[axis] ** 2 for axis in XYZ))
    kept = in_time(detector, steps["time"][rows], distance[cell])
    cell, rows = cell[kept], rows[kept]
    columns = {"cell": cell, "energy": steps["energy"][rows], "particle": steps["particle"][rows]}
    return Jagged(np.searchsorted(cell, cells.offsets), columns)


def read_digitised(
    store: Store, names: tuple[str, ...], detector: Detector, particles: Jagged | None, start: int, stop: int
) -> tuple[Jagged, Jagged]:
    """Hits above the threshold, in the file's order, and their deposits if the identities `particles` are given."""
    parts = []
    for position, name in enumerate(names):
        cells = read_cells(store, name, detector, start, stop)
        check_energies(cells, Place(f"{store.name}, {name}", start), "hit")
        steps = read_steps(store, name, cells, detector, particles, start, stop)
        if steps is None and particles is not None and cells.n_rows:
            raise InputError(
                f"{store.name}: the contributions of {name} were dropped, so its hits have no truth; "
                "`reco` can do without, but `train` and `evaluate` cannot"
            )
        offsets, cell, energy, particle = cells.offsets, np.arange(cells.n_rows), cells["energy"], None
        if steps is not None and particles is not None:
            offsets, cell, energy = steps.offsets, steps["cell"], steps["energy"]
            particle = np.where(steps["particle"] >= 0, steps["particle"] - particles.offsets[steps.events()], -1)
        elif steps is not None:
            energy = np.bincount(steps["cell"], steps["energy"], cells.n_rows)
        columns = {key: cells[key][cell] for key in (*XYZ, "layer")} | {
            "cell": cell + (position << 40),
            "energy": energy,
            "in_endcap": layers_of(detector).in_endcap(cells)[cell],
            "particle": np.full(len(cell), -1) if particle is None else particle,
        }
        parts.append(Jagged(offsets, columns))
    dtypes = {**HITS, "energy": np.float64, "cell": np.int64, "in_endcap": bool, "particle": np.int64}
    return digitise(detector, merge(parts, dtypes))


def read_last_points(
    store: Store, detector: Detector, particles: Jagged, known: Jagged, start: int, stop: int
) -> np.ndarray:
    """Each particle's position and momentum (6 x n) at its last simulated hit in the tracker; NaN if it has none."""
    members = {**vector("position"), **vector("momentum", "p"), "time": "time", "quality": "quality"}
    state = (*XYZ, "px", "py", "pz")
    parts = []
    for name in collections_of(store, TRACKER_HITS):
        makers = relation(store, name, 0, "particle", "MCParticle")
        if makers is not None and all(member in store.members(name) for member in members.values()):
            hits = store.read(name, members, start, stop)
            parts.append(Jagged(hits.offsets, hits.columns | read_references(store, makers, start, stop).columns))
    last = np.full((6, particles.n_rows), np.nan)
    if not parts:
        return last
    hits = merge(parts, {**dict.fromkeys(members, np.float64), "quality": np.int64, **REFERENCE})
    particle, points = locate(hits, known), np.array([hits[name] for name in state])
    start_momentum = np.append(np.sqrt(sum(particles[name] ** 2 for name in state[3:])), np.inf)[particle]
    rows = np.flatnonzero(
        (np.linalg.norm(points[3:], axis=0) > _MIN_MOMENTUM_SHARE * start_momentum)
        & (hits["quality"] & _BY_SECONDARY == 0)
        & (np.hypot(points[3], points[4]) > 0)
        & layers_of(detector).before_face(points[:3])
    )
    rows = rows[np.lexsort((hits["time"][rows], particle[rows]))]
    rows = rows[np.diff(particle[rows], append=-1) != 0]
    last[:, particle[rows]] = points[:, rows]
    return last
