"""Tracks from EDM4hep: for each, the usable states nearest to the ECAL and to the vertex."""

import numpy as np

from garlic_gpu.errors import InputError
from garlic_gpu.io.events import HELIX, TRACKS
from garlic_gpu.io.jagged import Jagged, ranges
from garlic_gpu.io.references import gather, owners, read_references, subset_list
from garlic_gpu.io.store import Store, vector

AT_OTHER, AT_IP, AT_FIRST_HIT, AT_LAST_HIT, AT_CALORIMETER, AT_VERTEX = range(6)
# By location, how much a state is wanted; the highest wins.
_OUTER_RANK = np.array([0, 2, 3, 4, 5, 1])
_FIRST_RANK = np.array([0, 4, 5, 1, 2, 3])
_STATE = {
    **vector("referencePoint"),
    **{"location": "location", "d0": "D0", "z0": "Z0", "phi": "phi", "omega": "omega", "tan_lambda": "tanLambda"},
}


def read_tracks(store: Store, name: str, start: int, stop: int) -> Jagged:
    """A row for every track of the collection. `usable` is false where no state gives a helix."""
    if (subset := subset_list(store, name)) is None:
        return _read_owned(store, name, start, stop)
    references = read_references(store, subset, start, stop)
    if not references.n_rows:
        return Jagged.empty(stop - start, {**TRACKS, "usable": bool})
    found = owners(store, name, references).items()
    parts = {owner: (rows, _read_owned(store, owner, start, stop)) for owner, rows in found}
    return gather(store, name, references, parts)


def _read_owned(store: Store, name: str, start: int, stop: int) -> Jagged:
    tracks = store.read(name, {"begin": "trackStates_begin", "end": "trackStates_end"}, start, stop)
    if not tracks.n_rows:
        return Jagged.empty(stop - start, {**TRACKS, "usable": bool})
    # Old files number a type's vector members, and how many come before the states depends on EDM4hep's version.
    lists = (f"_{name}_trackStates", *(f"{name}_{position}" for position in range(4)))
    if (source := next((n for n in lists if "tanLambda" in store.members(n)), None)) is None:
        raise InputError(f"{store.name}: the states of {name} were dropped; keep the branch _{name}_trackStates")
    states = store.read(source, _STATE, start, stop)

    event = tracks.events()
    begin, end = tracks["begin"].astype(np.int64), tracks["end"].astype(np.int64)
    if ((begin < 0) | (end < begin) | (end > states.counts[event])).any():
        raise InputError(f"{store.name} is damaged: {name} refers to states that {source} lacks; make it again")
    rows = ranges(states.offsets[event] + begin, end - begin)
    track = np.repeat(np.arange(tracks.n_rows), end - begin)

    helices = _helices(states)
    location = states["location"]
    location = np.where((location >= 0) & (location <= AT_VERTEX), location, AT_OTHER)
    usable = np.isfinite(helices).all(0) & (states["omega"] != 0)
    usable &= (location != AT_CALORIMETER) | (states["x"] != 0) | (states["y"] != 0)
    track, rows = track[usable[rows]], rows[usable[rows]]

    helices = np.column_stack([helices, np.zeros(len(HELIX), np.float32)])  # row -1, for tracks without a state
    outer, first = (_best(tracks.n_rows, track, rows, rank[location[rows]]) for rank in (_OUTER_RANK, _FIRST_RANK))
    columns = dict(zip(TRACKS, [*helices[:, outer], *helices[:, first]], strict=True))
    return Jagged(tracks.offsets, {**columns, "usable": outer >= 0})


def _helices(states: Jagged) -> np.ndarray:
    """The rows of HELIX. A state's own point lies D0 to the left of its reference point, and Z0 above it."""
    with np.errstate(invalid="ignore", over="ignore"):
        x = states["x"] - states["d0"] * np.sin(states["phi"])
        y = states["y"] + states["d0"] * np.cos(states["phi"])
        return np.array([x, y, states["z"] + states["z0"], *(states[name] for name in HELIX[3:])], np.float32)


def _best(n_tracks: int, track: np.ndarray, rows: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Each track's row of highest rank, the earliest among equals; -1 if it has none."""
    span = int(rows.max(initial=0)) + 1
    best = np.full(n_tracks, -1)
    np.maximum.at(best, track, rank * span + (span - 1 - rows))
    return np.where(best >= 0, span - 1 - best % span, -1)
