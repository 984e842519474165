"""Events from arrays in memory: what `read` gave, or what a user built."""

import awkward as ak
import numpy as np
from awkward.contents import Content

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io.checks import Place, check_finite, check_geometry, check_hits, check_limit, share_on_layers
from garlic_gpu.io.events import (
    HELIX,
    HITS,
    LISTS,
    TRACKS,
    build_events,
    is_untouched,
    is_validated,
    mark_validated,
    track_origin,
)
from garlic_gpu.io.jagged import Jagged
from garlic_gpu.io.layers import AGREEMENT, MARGIN, layers_of, points_of, sample_of
from garlic_gpu.io.truth_tracks import with_truth_tracks

NUMBERS = ("entry", "run", "event", "gap_filled")
_HIT_FIELDS = ("x", "y", "z", "energy")


def complete(
    array: ak.Array, detector: Detector, tracks: str, place: Place, *, file: str = "", origin: str | None = None
) -> ak.Array:
    """Valid Events, packed, with whatever `array` leaves out filled in. `origin` says where its tracks came from."""
    if tracks == "file" and origin is None and is_untouched(array, detector):
        return array
    trusted = is_validated(array, detector)
    if "hits" not in array.fields or array.ndim != 1:
        raise InputError(f"{place.name}: expected one record for each event, with a list `hits`, not {_type(array)}")
    layout = array.layout
    lists = {"hits": _lists(layout, "hits", _HIT_FIELDS, place)}
    if not trusted:
        lists["hits"] = _checked_hits(lists["hits"], detector, place)
    for name in ("particles", "deposits"):
        if name in array.fields and all(key.split(".")[0] in array[name].fields for key in LISTS[name]):
            lists[name] = _lists(layout, name, tuple(LISTS[name]), place)
    if "particles" in lists and "deposits" in lists and not trusted and not _truth_fits(lists):
        # Hits were selected after reading. Reconstruction needs no truth, and whatever does will say that it is absent.
        del lists["deposits"]

    origin = origin or (track_origin(array) if tracks == "file" else tracks)
    if tracks == "none":
        lists["tracks"] = Jagged.empty(len(array), TRACKS)
        if "particles" in lists:
            lists["particles"].columns["tracked"] = np.zeros(lists["particles"].n_rows, bool)
    elif tracks == "truth" and track_origin(array) != "truth":
        if "particles" not in lists:
            raise InputError(f"{place.name}: there are no particles to make tracks from; read with tracks='truth'")
        lists["particles"], lists["tracks"] = with_truth_tracks(lists["particles"], detector)
    elif "tracks" not in array.fields:
        raise InputError(
            f"{place.name}: there is no list `tracks`, so electrons and hadrons would pass as photons. "
            "Pass --tracks none (tracks='none' in Python) to accept that"
        )
    else:
        lists["tracks"] = _lists(layout, "tracks", HELIX, place)
        if not trusted:
            lists["tracks"] = _checked_tracks(lists["tracks"], place)

    numbers = {name: _numbers(layout, name, place) for name in NUMBERS if name in array.fields}
    numbers.setdefault("entry", place.first_entry + np.arange(len(array)))
    events = build_events(detector, lists, file=file or _file_names(layout), tracks=origin, **numbers)
    return mark_validated(events, detector)


def _type(array: ak.Array) -> str:
    return str(array.type)[:200]


def _lists(layout: Content, name: str, required: tuple[str, ...], place: Place) -> Jagged:
    lists = layout[name]
    if lists.is_record:  # a record of lists, as ak.Array({"x": ..., "y": ...}) makes
        try:
            lists = ak.zip({field: ak.Array(lists[field]) for field in lists.fields}, depth_limit=2).layout
        except ValueError:
            raise InputError(f"{place.name}: the fields of `{name}` differ in length") from None
    if lists.is_unknown:
        return Jagged.empty(0, dict.fromkeys(required, np.float32))
    if lists.purelist_depth != 2:
        raise InputError(f"{place.name}: `{name}` must be one list of records for each event")
    try:
        rows = Jagged.from_awkward(lists)
    except ValueError as error:
        raise InputError(f"{place.name}: `{name}` {error}") from None
    if not rows.n_rows:
        return Jagged.empty(rows.n_events, LISTS[name])
    if missing := [field for field in required if field not in rows.columns]:
        raise InputError(f"{place.name}: `{name}` lacks {', '.join(missing)}; it needs numbers {', '.join(required)}")
    return rows


def _checked_hits(given: Jagged, detector: Detector, place: Place) -> Jagged:
    check_limit(given.counts, "hits", place)
    check_finite(given, ("x", "y", "z"), "hit", place)
    with np.errstate(over="ignore"):
        hits = given.typed(dict.fromkeys(_HIT_FIELDS, np.float32))
    layer = _layers(hits, given.columns.get("layer"), detector, place)
    hits = Jagged(hits.offsets, {**hits.columns, "layer": layer}).typed(HITS)
    check_hits(hits, detector, place)
    return hits


def _layers(hits: Jagged, given: np.ndarray | None, detector: Detector, place: Place) -> np.ndarray:
    layers = layers_of(detector)
    in_range = given is not None and hits.n_rows and given.min() >= 0 and given.max() <= detector.n_layers
    if given is not None and in_range and (layer := layers.numbered_from_zero(hits, given)) is not None:
        return layer
    # Users smear positions and draw toy showers, so these hits need only be inside the ECAL.
    check_geometry(hits, detector, place, MARGIN)
    if given is None or not hits.n_rows:
        return layers.from_positions(hits)
    on_layers = share_on_layers(points_of(hits, sample_of(hits)), detector) >= AGREEMENT
    if on_layers or not in_range or given.max() == detector.n_layers:
        raise InputError(
            f"{place.name}: `hits.layer` does not match the positions in detector '{detector.name}', whose layers "
            f"count from 0 to {detector.n_layers - 1}; mend it, or leave it out to have it found from the positions"
        )
    return given


def _checked_tracks(given: Jagged, place: Place) -> Jagged:
    check_limit(given.counts, "tracks", place)
    has_first = all(f"first.{name}" in given.columns for name in HELIX)
    tracks = Jagged(given.offsets, {name: given[name if has_first else name.removeprefix("first.")] for name in TRACKS})
    check_finite(tracks, tuple(TRACKS), "track", place)
    tracks = tracks.typed(TRACKS)
    if not (curved := (tracks["omega"] != 0) & (tracks["first.omega"] != 0)).all():
        raise InputError(
            f"{place.of_row(tracks, int(curved.argmin()), 'track')}: omega is 0, so it has no momentum or charge; "
            "mend or remove that track"
        )
    return tracks


def _truth_fits(lists: dict[str, Jagged]) -> bool:
    deposits, particles = lists["deposits"], lists["particles"]
    event, parent = deposits.events(), particles["parent"]
    linked = lists["hits"].holds(event, deposits["hit"]) & particles.holds(event, deposits["particle"])
    return bool(linked.all() and ((parent == -1) | particles.holds(particles.events(), parent)).all())


def _numbers(layout: Content, name: str, place: Place) -> np.ndarray:
    try:
        column = layout[name]
        values = np.asarray(column.data) if column.is_numpy else ak.to_numpy(column, allow_missing=False)
        if values.ndim == 1:
            return values.astype(np.int64)
    except (ValueError, TypeError):
        pass
    raise InputError(f"{place.name}: `{name}` must be one whole number for each event")


def _file_names(layout: Content) -> str | Content:
    if "file" not in layout.fields:
        return ""
    names = layout["file"].to_packed()
    return names if names.parameter("__array__") == "string" else ""
