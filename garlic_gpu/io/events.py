"""The Events array: its columns, and the detector that travels with it."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, get_args
from weakref import WeakKeyDictionary

import awkward as ak
import numpy as np
from awkward.contents import Content, ListOffsetArray, NumpyArray, RecordArray
from numpy.typing import DTypeLike

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.io.jagged import Jagged

TrackOrigin = Literal["file", "none", "truth"]
Dtypes = dict[str, DTypeLike]

HELIX = ("x", "y", "z", "phi", "omega", "tan_lambda")
HITS: Dtypes = {**dict.fromkeys(("x", "y", "z", "energy"), np.float32), "layer": np.int16}
TRACKS: Dtypes = dict.fromkeys((*HELIX, *(f"first.{name}" for name in HELIX)), np.float32)
PARTICLES: Dtypes = {
    "pdg": np.int32,
    "status": np.int32,
    "charge": np.float32,
    "parent": np.int32,
    **dict.fromkeys(("px", "py", "pz", "mass"), np.float64),
    **dict.fromkeys((f"{point}.{axis}" for point in ("vertex", "endpoint") for axis in "xyz"), np.float64),
    "tracked": np.bool_,
}
DEPOSITS: Dtypes = {"hit": np.int32, "particle": np.int32, "fraction": np.float32}
LISTS = {"hits": HITS, "tracks": TRACKS, "particles": PARTICLES, "deposits": DEPOSITS}

# ak.concatenate merges attrs, so with the value's identity in the key, a mixture shows as two keys.
_DETECTOR_KEY, _TRACKS_KEY = "detector:", "tracks:"


def check_track_origin(tracks: str) -> None:
    if tracks not in get_args(TrackOrigin):
        raise ConfigError(f"tracks is '{tracks}'; choose one of {', '.join(get_args(TrackOrigin))}")


def repeated_string(text: str, times: int) -> Content:
    # A name that is not UTF-8 reaches Python with surrogates, which Parquet cannot hold.
    encoded = np.frombuffer(text.encode(errors="backslashreplace"), np.uint8)
    characters = NumpyArray(np.tile(encoded, times), parameters={"__array__": "char"})
    offsets = ak.index.Index64(np.arange(times + 1) * len(encoded))
    return ListOffsetArray(offsets, characters, parameters={"__array__": "string"})


def build_events(
    detector: Detector,
    lists: Mapping[str, Jagged],
    *,
    file: str | Content = "",
    entry: np.ndarray | None = None,
    run: np.ndarray | None = None,
    event: np.ndarray | None = None,
    gap_filled: np.ndarray | None = None,
    tracks: str = "file",
) -> ak.Array:
    """Events from `hits`, `tracks` and optionally `particles` and `deposits`.

    Without further word, entries count from 0, `run` is 0, `event` is the entry, and no event has gap hits.
    """
    n_events = lists["hits"].n_events
    entry = np.arange(n_events) if entry is None else entry
    numbers = {"entry": entry, "run": np.zeros(n_events) if run is None else run}
    numbers["event"] = entry if event is None else event
    fields = {
        "file": repeated_string(file, n_events) if isinstance(file, str) else file,
        **{name: NumpyArray(np.asarray(values).astype(np.int64)) for name, values in numbers.items()},
        "gap_filled": NumpyArray(np.zeros(n_events, bool) if gap_filled is None else gap_filled.astype(bool)),
        **{name: lists[name].typed(dtypes).layout() for name, dtypes in LISTS.items() if name in lists},
    }
    key, description = _stamp(detector)
    attrs = {key: description, **{_TRACKS_KEY + origin: True for origin in tracks.split("+")}}
    return ak.Array(RecordArray(list(fields.values()), list(fields), n_events), attrs=attrs)


@lru_cache(maxsize=32)
def _stamp(detector: Detector) -> tuple[str, str]:
    description = detector.model_dump_json()
    return f"{_DETECTOR_KEY}{detector.name}:{hashlib.sha256(description.encode()).hexdigest()[:12]}", description


@lru_cache(maxsize=32)
def _parse(description: str) -> Detector:
    return Detector.model_validate_json(description)


def detector_of(events: ak.Array) -> Detector | None:
    """The detector that `read` attached, if any."""
    found = [_parse(value) for key, value in events.attrs.items() if key.startswith(_DETECTOR_KEY)]
    if len(found) > 1:
        names = " and ".join(detector.name for detector in found)
        raise InputError(f"these events mix detector descriptions ({names}); reconstruct each detector's events apart")
    return found[0] if found else None


def track_origin(events: ak.Array) -> str:
    """Where the tracks came from: `file`, `none` or `truth`, joined by `+` if the events are a mixture."""
    origins = sorted(key.removeprefix(_TRACKS_KEY) for key in events.attrs if key.startswith(_TRACKS_KEY))
    return "+".join(origins) or "file"


# Slices and masks of an array share its inner records, while any change to a hit or track makes new ones.
_validated: WeakKeyDictionary[Content, Detector] = WeakKeyDictionary()


def _inner_records(events: ak.Array) -> list[Content]:
    layout = events.layout.content if events.layout.is_indexed else events.layout
    if not (layout.is_record and {"hits", "tracks"} <= set(layout.fields)):
        return []
    found = [layout.contents[layout.field_to_index(name)] for name in ("hits", "tracks")]
    return [lists.content if lists.is_list else lists for lists in found]


def mark_validated(events: ak.Array, detector: Detector) -> ak.Array:
    _validated.update(dict.fromkeys([events.layout, *_inner_records(events)], detector))
    return events


def is_untouched(events: ak.Array, detector: Detector) -> bool:
    """Whether these are validated events just as they were built, not even sliced."""
    return _validated.get(events.layout) in (detector,) and bool(events.attrs)


def is_validated(events: ak.Array, detector: Detector) -> bool:
    records = _inner_records(events)
    return bool(records) and all(_validated.get(record) in (detector,) for record in records)
