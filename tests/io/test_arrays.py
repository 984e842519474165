"""`as_events`: selections of what was read, NanoEvents, and arrays that users build."""

import pickle

import awkward as ak
import numpy as np
import pytest
from coffea.nanoevents import BaseSchema, EDM4HEPSchema, NanoEventsFactory

from garlic_gpu import io
from garlic_gpu.data import demo_file
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.io import arrays
from tests.io.toy import make_toy, same

SELECTIONS = [slice(None), slice(2, 4), slice(0, 0), slice(None, None, -2), [4, 0, 0]]


@pytest.mark.parametrize("selection", SELECTIONS, ids=str)
def test_selections_keep_their_detector_and_are_not_validated_twice(selection, events, monkeypatch):
    monkeypatch.setattr(arrays, "check_hits", None)
    packed, detector = io.as_events(events[selection])
    assert detector.name == "cld"
    assert same(packed, events[selection], but=())
    assert packed.hits.layout.offsets[0] == 0


def test_several_files_are_read_as_one_array(tmp_path, events):
    paths = [make_toy().write(tmp_path / name) for name in ("a.root", "b.root")]
    for named in (paths, tmp_path, tmp_path / "*.root"):
        both = io.read_events(named, truth=True)
        assert same(both, ak.concatenate([events, events]))
        assert both.file.tolist() == [str(path) for path in paths for _ in events]
    with pytest.raises(ConfigError, match="needs a single file"):
        io.read_events(paths, entry_stop=1)
    with pytest.raises(InputError, match="mix detector descriptions"):
        io.read_events([paths[0], demo_file()])
    with paths[0].open("rb") as opened, pytest.raises(InputError, match="expected the names of files"):
        io.read_events(opened)


def test_concatenated_and_pickled_events(events):
    for array in (ak.concatenate([events[3:], events[:1]]), pickle.loads(pickle.dumps(events[2:]))):
        assert same(io.as_events(array)[0], array, but=())
    assert same(io.as_events(events[3])[0], events[3:4])


def test_mixing_detectors_is_an_error(events, read):
    mixed = ak.concatenate([events, read(make_toy("clic"), truth=True)])
    with pytest.raises(InputError, match="mix detector"):
        io.as_events(mixed, "cld")


def test_changed_events_are_validated_again(events):
    assert ak.num(io.as_events(ak.with_field(events, events.hits[:, :7], "hits"))[0].hits).tolist() == [7, 0, 7, 7, 7]
    with pytest.raises(InputError, match="do not fit detector 'clic'"):
        io.as_events(events, "clic")
    events["hits", "energy"] = events.hits.energy * 1000
    with pytest.raises(InputError, match="MeV"):
        io.as_events(events)


def test_deposits_do_not_outlive_their_hits(events):
    assert "deposits" not in io.as_events(ak.with_field(events, events.hits[:, 1:], "hits"))[0].fields


def test_arrays_built_by_hand(events):
    hits = {name: events.hits[name].tolist() for name in ("x", "y", "z", "energy")}
    tracks = ak.without_field(events.tracks, "first").tolist()
    for given in ({"hits": ak.zip(hits), "tracks": tracks}, {"hits": ak.Array(hits), "tracks": tracks}):
        built = io.as_events(given, "cld")[0]
        assert built.hits.tolist() == events.hits.tolist()
        assert built.tracks["first"].tolist() == tracks
        assert built.entry.tolist() == [0, 1, 2, 3, 4]
    empty = io.as_events([{"hits": [], "tracks": []}], "ild")[0]
    assert empty.type.content == events[list(empty.fields)].type.content


def test_layers_counted_from_one(events):
    shifted = ak.with_field(events, events.hits.layer + 1, ("hits", "layer"))
    assert same(io.as_events(shifted)[0], events)


def test_smeared_positions_are_accepted(events):
    events["hits", "z"] = events.hits.z + 1.5
    assert same(io.as_events(events)[0], events)
    assert (
        io.as_events(ak.without_field(events, ("hits", "layer")))[0].hits.layer.tolist() == events.hits.layer.tolist()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: ak.without_field(e, "tracks"), "tracks='none'"),
        (lambda e: ak.without_field(e, ("hits", "energy")), "lacks energy"),
        (lambda e: ak.with_field(e, e.hits.layer // 2, ("hits", "layer")), "does not match the positions"),
        (lambda e: ak.with_field(e, e.tracks.omega * 0, ("tracks", "omega")), "omega is 0"),
        (lambda e: ak.with_field(e, e.tracks.phi * np.nan, ("tracks", "phi")), "track 0: phi is nan"),
        (lambda e: ak.with_field(e, ak.mask(e.hits, e.hits.layer > 3), "hits"), "missing values"),
        (lambda e: ak.mask(e, e.entry > 0), "missing values"),
        (lambda e: ak.with_field(e, e.entry, "hits"), "one list of records"),
        (lambda e: ak.with_field(e, "seven", "run"), "whole number"),
        (lambda e: ak.Array(e.layout), "pass one, such as detector="),
        (lambda e: e.hits, "one record for each event"),
        (lambda e: e[["entry", "run"]], "neither a list `hits`"),
        (lambda e: 3, "expected events"),
    ],
)
def test_bad_arrays(change, message, events):
    with pytest.raises(InputError, match=message):
        io.as_events(change(events))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("schema", [BaseSchema, EDM4HEPSchema])
def test_nanoevents_give_what_read_gives(schema):
    path = str(demo_file())
    chunk = {"filename": path, "entrystart": 2, "entrystop": 8}
    nano = NanoEventsFactory.from_root(
        {path: "events"}, schemaclass=schema, entry_start=2, entry_stop=8, metadata=chunk
    ).events()
    expected = io.read_events(path, entry_start=2)
    for selection in SELECTIONS:
        events, detector = io.as_events(nano[selection])
        assert detector.name == "ild"
        assert all(ak.array_equal(events[name], expected[selection][name]) for name in expected.fields)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("layout", ["old", "rntuple"])
def test_nanoevents_of_other_layouts(layout, tmp_path):
    path = make_toy().write(tmp_path / "toy.root", layout)
    nano = NanoEventsFactory.from_root({str(path): "events"}, schemaclass=BaseSchema).events()
    assert same(io.as_events(nano)[0], io.read_events(path))
