"""Tracks from EDM4hep: for each, the usable states nearest to the ECAL and to the vertex."""

import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io.checks import Place, check_limit
from garlic_gpu.io.events import HELIX, TRACKS
from garlic_gpu.io.jagged import Jagged
from garlic_gpu.io.references import name_of, read_references, read_through, related_rows, relation
from garlic_gpu.io.store import XYZ, Store, vector

# EDM4hep's locations, and one of ours.
AT_OTHER, AT_IP, AT_FIRST_HIT, AT_LAST_HIT, AT_CALORIMETER, AT_VERTEX, BACKWARDS = range(7)
OUTER = (AT_CALORIMETER, AT_LAST_HIT, AT_FIRST_HIT, AT_IP, AT_VERTEX, AT_OTHER, BACKWARDS)
FIRST = (AT_FIRST_HIT, AT_IP, AT_VERTEX, AT_LAST_HIT, AT_CALORIMETER, AT_OTHER, BACKWARDS)
SLACK = 10.0  # mm; states of one track disagree by a few
_LAST = tuple(f"last.{axis}" for axis in XYZ)
_COLUMNS = {**TRACKS, **dict.fromkeys(_LAST, np.float32), "usable": bool, "at_calorimeter": bool}
_STATE = vector("referencePoint") | {
    "location": "location",
    "d0": "D0",
    "z0": "Z0",
    "phi": "phi",
    "omega": "omega",
    "tan_lambda": "tanLambda",
}


def read_tracks(store: Store, detector: Detector, start: int, stop: int) -> Jagged:
    """The tracks that have a helix at all."""
    name = detector.collections.tracks

    def read_owner(owner: str) -> Jagged:
        tracks = _read_states(store, owner, detector, start, stop)
        _follow_segments(store, owner, tracks, detector, start, stop)
        return tracks

    tracks = read_through(store, name, read_owner, _COLUMNS, start, stop)
    if tracks["usable"].all():
        return tracks
    if tracks.n_rows >= 5 and not tracks["usable"].any():
        raise InputError(
            f"{store.name}: no track of {name} has a usable state, so electrons and hadrons would pass as photons. "
            "Pass --tracks none to accept that, or --tracks truth to make tracks from the particles"
        )
    return tracks.select(tracks["usable"])


def _read_states(store: Store, name: str, detector: Detector, start: int, stop: int) -> Jagged:
    tracks = store.read(name, {"begin": "trackStates_begin", "end": "trackStates_end"}, start, stop)
    check_limit(tracks.counts, "tracks", Place(store.name, start))
    if not tracks.n_rows:
        return Jagged.empty(stop - start, _COLUMNS)
    # Old files number a type's vector members, and how many come before the states depends on EDM4hep's version.
    lists = (f"_{name}_trackStates", *(f"{name}_{position}" for position in range(4)))
    if (source := next((n for n in lists if "tanLambda" in store.members(n)), None)) is None:
        raise InputError(
            f"{store.name}: the states of {name} were dropped, so electrons and hadrons would pass as photons. "
            f"Keep the branch _{name}_trackStates, or pass --tracks none to accept that"
        )
    states = store.read(source, _STATE, start, stop)
    track, rows = related_rows(store, name, tracks, states)

    with np.errstate(invalid="ignore", over="ignore"):
        helices = _helices(states)[:, rows]
        location = states["location"][rows].astype(np.int64)
        location[(location < 0) | (location > AT_VERTEX)] = AT_OTHER
        at_face = location == AT_CALORIMETER
        usable = np.isfinite(helices).all(0) & (helices[4] != 0) & ~(at_face & ~helices[:3].any(0))
        location[at_face & ~_enters(helices, detector)] = BACKWARDS
    track, location, helices = track[usable], location[usable], helices[:, usable]

    # Of two states at the calorimeter, one on the barrel and one on the endcap, the track meets the earlier.
    progress = np.where(location == AT_CALORIMETER, helices[2] * np.sign(helices[5]), 0)
    outer, first, last = (_best(tracks.n_rows, track, location, order, progress) for order in (OUTER, FIRST, OUTER[1:]))
    # Row -1 stands for a track without a state.
    helices, location = np.column_stack([helices, np.zeros(len(HELIX), np.float32)]), np.append(location, AT_OTHER)
    last_hit = np.where(location[last] == AT_LAST_HIT, helices[:3, last], np.nan)
    columns = [*helices[:, outer], *helices[:, first], *last_hit, outer >= 0, location[outer] == AT_CALORIMETER]
    return Jagged(tracks.offsets, dict(zip(_COLUMNS, columns, strict=True)))


def _helices(states: Jagged) -> np.ndarray:
    """The rows of HELIX. A state's own point lies D0 to the left of its reference point, and Z0 above it."""
    x = states["x"] - states["d0"].astype(np.float32) * np.sin(states["phi"].astype(np.float32))
    y = states["y"] + states["d0"].astype(np.float32) * np.cos(states["phi"].astype(np.float32))
    z = states["z"] + states["z0"].astype(np.float32)
    return np.array([x, y, z, *(states[name] for name in HELIX[3:])], np.float32)


def _enters(helices: np.ndarray, detector: Detector) -> np.ndarray:
    """Whether a state on the ECAL's face moves into it. CLD's tracking extrapolates some tracks backwards."""
    x, y, z, phi, _, tan_lambda = helices
    step, phi0 = 2 * np.pi / detector.barrel.sides, detector.barrel.phi0
    normal = phi0 + step * np.rint((np.arctan2(y, x) - phi0) / step)
    return np.where(np.abs(z) > detector.endcap.z - SLACK, z * tan_lambda > 0, np.cos(phi - normal) > 0)


def _best(n: int, track: np.ndarray, location: np.ndarray, order: tuple[int, ...], tie: np.ndarray) -> np.ndarray:
    """Each track's state whose location comes first in `order`; -1 if it has none."""
    rank = np.full(BACKWARDS + 1, len(order))
    rank[list(order)] = np.arange(len(order))
    rows = np.lexsort((tie, track * (len(order) + 1) + rank[location]))
    best = np.full(n, -1)
    starts = np.flatnonzero(np.diff(track, prepend=-1))
    best[track[starts]] = rows[starts]
    return best


def _follow_segments(store: Store, name: str, tracks: Jagged, detector: Detector, start: int, stop: int) -> None:
    """A curler in ILD's TPC is fitted on its first turn; the last of its segments says where it meets the ECAL."""
    source = relation(store, name, 1, "tracks")
    if source is None or "tracks_end" not in store.members(name) or not store.counts(source, start, stop).any():
        return
    spans = store.read(name, {"begin": "tracks_begin", "end": "tracks_end"}, start, stop)
    references = read_references(store, source, start, stop)
    track, rows = related_rows(store, name, spans, references)
    is_last = np.diff(track, append=-1) != 0
    track, ids, index = track[is_last], references["id"][rows[is_last]], references["index"][rows[is_last]]
    event = tracks.events()[track]
    for collection_id in np.unique(ids).tolist():
        if (owner := name_of(store, collection_id)) is None:  # dropped, so the track's own states must do
            continue
        segments = _read_states(store, owner, detector, start, stop)
        here = (ids == collection_id) & segments.holds(event, index)
        whole, segment = track[here], segments.offsets[event[here]] + index[here]
        own_end, end = (np.array([t[c][i] for c in _LAST]) for t, i in ((tracks, whole), (segments, segment)))
        # The last segment may also be the inner one, of the silicon tracker.
        ends_earlier = (np.linalg.norm(end, axis=0) < np.linalg.norm(own_end, axis=0) - SLACK) & (
            (end[2] - own_end[2]) * np.sign(tracks["tan_lambda"][whole]) < SLACK
        )
        better = tracks["usable"][whole] & segments["at_calorimeter"][segment] & ~ends_earlier
        for column in HELIX:
            tracks[column][whole[better]] = segments[column][segment[better]]
