"""Whatever the user holds, as Events."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import awkward as ak

from garlic_gpu.detector.description import Detector, load_detector
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.io.arrays import complete
from garlic_gpu.io.checks import Place
from garlic_gpu.io.contents import kind_of
from garlic_gpu.io.edm4hep import Edm4hepSource
from garlic_gpu.io.events import check_track_origin, detector_of
from garlic_gpu.io.inputs import expand_inputs
from garlic_gpu.io.nanoevents import ArrayStore
from garlic_gpu.io.paths import existing_file, is_parquet
from garlic_gpu.io.root_stores import open_store
from garlic_gpu.io.source import Source

DetectorLike = Detector | str | Path | None


def open_source(path: str | os.PathLike[str], detector: DetectorLike = None, tracks: str = "file") -> Source:
    """Opens an EDM4hep file, a URL or a hit table, and finds its detector unless one is named."""
    check_track_origin(tracks)
    named = None if detector is None else load_detector(detector)
    name = existing_file(path)
    if is_parquet(name):
        from garlic_gpu.io.hit_table import HitTableSource

        return HitTableSource(name, named, tracks)
    with ExitStack() as on_failure:
        store = open_store(name)
        on_failure.callback(store.close)
        source = Edm4hepSource(store, named, tracks)
        on_failure.pop_all()
    return source


def read_events(
    path: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    detector: DetectorLike = None,
    entry_start: int | None = None,
    entry_stop: int | None = None,
    truth: bool = False,
    tracks: str = "file",
) -> ak.Array:
    """The ECAL hits and the tracks of an EDM4hep file, a URL or a hit table, as one record for each event.

    `path` may name several files, in any way that `reco` takes; a range of entries needs a single one.
    `detector` is a shipped name or a TOML file; by default it is recognised. `truth=True` adds `particles` and
    `deposits`. `tracks="none"` goes without tracks. `tracks="truth"` makes them from the particles, and digitises
    the hits of a file that holds only simulated ones.
    """
    names = [name for _, name in expand_inputs(path)]
    if len(names) > 1 and (entry_start, entry_stop) != (None, None):
        raise ConfigError(f"a range of entries needs a single file, not {len(names)}; slice what `read` gives instead")
    parts = []
    for name in names:
        with open_source(name, detector, tracks) as source:
            parts.append(source.read(entry_start, entry_stop, truth))
    return parts[0] if len(parts) == 1 else as_events(ak.concatenate(parts))[0]


def as_events(anything: Any, detector: DetectorLike = None, tracks: str = "file") -> tuple[ak.Array, Detector]:
    """Valid, packed Events from what `read` gave, from NanoEvents, or from arrays that the user built."""
    check_track_origin(tracks)
    named = None if detector is None else load_detector(detector)
    if isinstance(anything, str | os.PathLike):
        return as_events(read_events(anything, detector=named, tracks=tracks))
    array = as_array(anything)
    if array.ndim == 1 and array.fields and "hits" not in array.fields:
        return _from_columns(array, named, tracks)
    if not array.fields and "@events_factory" in array.attrs:
        raise InputError("these NanoEvents are empty: EDM4HEPSchema drops an RNTuple's collections, so use BaseSchema")
    own = detector_of(array)
    if (chosen := named or own) is None:
        raise InputError("these events do not say which detector they come from; pass one, such as detector='ild'")
    return complete(array, chosen, tracks, Place("the events")), chosen


def _from_columns(array: ak.Array, detector: Detector | None, tracks: str) -> tuple[ak.Array, Detector]:
    store = ArrayStore(array)
    if not any(kind_of(store, name) for name in store.lists()):
        raise InputError(
            f"the events have neither a list `hits` nor EDM4hep's collections; their fields are "
            f"{', '.join(array.fields[:8])}"
        )
    source = Edm4hepSource(store, detector, tracks)
    return source.read(), source.detector


def as_array(anything: Any) -> ak.Array:
    """An array of events from an array, one event of it, a mapping of columns or a list of records."""
    if isinstance(anything, ak.Array):
        return anything
    if isinstance(anything, ak.Record):  # events[3]
        at = anything.layout.at
        return ak.Array(anything.layout.array[at : at + 1], attrs=anything.attrs, behavior=anything.behavior)
    try:
        if isinstance(anything, Mapping | list):
            return ak.Array(anything)
    except (ValueError, TypeError) as error:
        raise InputError(f"the events cannot be made into an awkward array: {error}") from None
    raise InputError(f"expected events, as `read` gives them, not {type(anything).__name__}")
