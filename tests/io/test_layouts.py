"""Every podio layout gives the same hits, tracks and truth."""

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from garlic_gpu import io
from garlic_gpu.errors import InputError
from garlic_gpu.io import layers
from garlic_gpu.io.cell_id import parse_encoding
from garlic_gpu.io.metadata import hashed_id
from tests.io.toy import LAYOUTS, assert_hits, make_toy, reference, same, xyz


def assert_truth(events):
    assert events.particles.pdg[0].tolist() == [22, 211, 2112]
    assert events.particles.parent[2].tolist() == [-1, -1, 1]
    assert events.particles.tracked[3].tolist() == [False, True, False]
    expected = {(hit, hit // 60): 0.75 for hit in range(120)} | {(hit, 2): 0.25 for hit in range(120)}
    found = {(row["hit"], row["particle"]): row["fraction"] for row in events.deposits[3].tolist()}
    assert found == pytest.approx(expected)
    assert ak.num(events.deposits).tolist() == [240, 0, 240, 240, 240]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout(layout, tmp_path):
    toy = make_toy()
    path = toy.write(tmp_path / "toy.root", layout)
    events = io.read_events(path, truth=True)
    assert_hits(events, toy.hits)
    assert_truth(events)
    assert events.tracks.z.tolist() == [[-2307], [], [-2307], [-2307], [-2307]]
    assert events[3, ["file", "entry", "run", "event"]].tolist() == {
        "file": str(path.resolve()),
        "entry": 3,
        "run": 7,
        "event": 103,
    }
    with io.open_source(path) as source:
        assert source.hit_counts().tolist() == [120, 0, 120, 120, 120]
        for start, stop in [(0, 0), (1, 2), (1, 4), (3, 99), (5, 5), (-2, None), (4, 2)]:
            assert same(source.read(start, stop, truth=True), events[start:stop])


@pytest.mark.parametrize("name", ["ild", "cld", "clic", "sid"])
def test_each_detector_is_recognised_and_digitised(name, read):
    toy = make_toy(name, simulated=True)
    assert io.detector_of(read(toy)) == toy.detector
    toy.drop(*toy.detector.collections.hits)
    with pytest.raises(InputError, match=f"'{name}'; pass --tracks truth"):
        read(toy)
    events = read(toy, tracks="truth", truth=True)
    assert io.track_origin(events) == "truth"
    assert_hits(events, toy.hits)
    assert_truth(events)
    assert_hits(read(toy, tracks="truth"), toy.hits)


@pytest.mark.parametrize("layout", ["old", "rntuple"])
def test_simulated_hits_in_other_layouts(layout, read):
    toy = make_toy(simulated=True).drop("ECALBarrel", "ECALEndcap")
    events = read(toy, layout, tracks="truth", truth=True)
    assert_hits(events, toy.hits)
    assert_truth(events)


def test_simulated_hits_without_contributions_count_whole_and_have_no_truth(read):
    toy = make_toy(simulated=True).drop("ECALBarrel", "ECALEndcap", "All_Contributions")
    assert ak.sum(read(toy, tracks="truth").hits.energy[0]) == pytest.approx(2 * sum(hit[3] for hit in toy.hits[0]))
    with pytest.raises(InputError, match="contributions of ECalBarrelCollection were dropped"):
        read(toy, tracks="truth", truth=True)


def test_truth_comes_from_simulated_hits_where_there_are_no_links(read):
    assert_truth(read(make_toy("sid", simulated=True).drop("CalohitMCTruthLink"), truth=True))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_subset_collections(layout, read):
    toy = make_toy()
    for name, holder in (("ECALBarrel", "All_Calo_Hits"), ("SiTracks_Refitted", "All_Tracks")):
        for old in [key for key in toy.rows if name in (key, key[0])]:
            new = holder if old == name else (holder, old[1])
            toy.rows[new], toy.members[new] = toy.rows.pop(old), toy.members[old]
        for event, rows in enumerate(toy.rows[holder]):
            for index in reversed(range(len(rows))):
                toy.add((name, "objIdx"), event, reference(holder, index))
    toy.change(("CalohitMCTruthLink", "from"), "collectionID", lambda name: name.replace("ECALBarrel", "All_Calo_Hits"))
    events = read(toy, layout, truth=True)
    assert_hits(events, [hits[:60][::-1] + hits[60:] for hits in toy.hits])
    assert_truth(events)
    assert ak.num(events.tracks).tolist() == [1, 0, 1, 1, 1]
    with pytest.raises(InputError, match="ECALBarrel only refers to"):
        read(toy.drop("All_Calo_Hits"), layout)


@pytest.mark.parametrize(
    ("kind", "encoding", "from_positions"),
    [
        (lambda kind: kind + 10000, None, False),  # layers counted from 1
        (lambda kind: 0, "system:5,side:-2,layer:9,x:32:-16,y:-16", False),
        (lambda kind: 0, "system:5,layer:9", True),  # wrong
        (lambda kind: 0, "not an encoding", True),
        (lambda kind: 0, None, True),
    ],
)
def test_layers_come_from_whatever_the_positions_bear_out(kind, encoding, from_positions, tmp_path, monkeypatch):
    toy = make_toy("ild")
    for name in toy.detector.collections.hits:
        toy.change(name, "type", kind)
    calls, original = [], layers.Layers.from_positions
    monkeypatch.setattr(layers.Layers, "from_positions", lambda *a: calls.append(a[1].n_rows) or original(*a))
    assert_hits(io.read_events(toy.write(tmp_path / "toy.root", encoding=encoding)), toy.hits)
    assert any(calls) == from_positions


def test_gap_hits_follow_the_others_once_and_scintillator_is_left_out(read):
    toy = make_toy("ild")
    gap = (1804.8 + 31.74, 2.5, 102.5, 0.25, 4)
    toy.add("EcalBarrelCollectionGapHits", 2, {"cellID": 0, "energy": gap[3], "type": 0, **xyz("position", gap[:3])})
    toy.add("ECalBarrelScHitsEven", 2, {"cellID": 1, "energy": 9.0, **xyz("position", gap[:3])})
    toy.hits[2].append(gap)
    events = read(toy, truth=True)
    assert_hits(events, toy.hits)
    assert 120 not in events.deposits.hit[2]
    assert np.flatnonzero(events.gap_filled).tolist() == [2]


def test_links_into_dropped_collections_stop_only_truth(read):
    toy = make_toy().change(("CalohitMCTruthLink", "to"), "collectionID", lambda _: "Dropped")
    assert_hits(read(toy), toy.hits)
    with pytest.raises(InputError, match="particles that were dropped; `reco` can do without"):
        read(toy, truth=True)


@pytest.mark.parametrize("dropped", ["MCParticles", "CalohitMCTruthLink", "SiTracksMCTruthLink", "EventHeader"])
def test_reconstruction_needs_only_hits_and_tracks(dropped, read):
    toy = make_toy().drop(dropped)
    assert_hits(read(toy), toy.hits)
    if dropped == "EventHeader":
        assert read(toy).event.tolist() == [0, 1, 2, 3, 4]
    else:
        with pytest.raises(InputError, match=dropped):
            read(toy, truth=True)


def test_only_the_needed_branches_are_read(toy_file, monkeypatch):
    asked, original = set(), uproot.TBranch.entries_to_ranges_or_baskets
    monkeypatch.setattr(
        uproot.TBranch, "entries_to_ranges_or_baskets", lambda b, *a: asked.add(b.name) or original(b, *a)
    )
    io.read_events(toy_file)
    assert "ECALBarrel.energy" in asked
    assert not [name for name in asked if "MC" in name or "cellID" in name]


def test_files_without_events_or_hits(read):
    toy = make_toy()
    toy.rows = {key: [[] for _ in rows] for key, rows in toy.rows.items()}
    assert ak.num(read(toy, truth=True).hits).tolist() == [0] * 5
    toy.n_events, toy.rows = 0, {key: [] for key in toy.rows}
    assert len(read(toy)) == 0


def test_hashed_ids_are_podios():
    # From the table in the demo file, which podio wrote.
    assert [hashed_id(name) for name in ("MCParticles", "MarlinTrkTracks", "CalohitMCTruthLink")] == [
        2714477136,
        1919347268,
        288527677,
    ]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 12), st.booleans()), min_size=1, max_size=4), st.data())
def test_cell_ids_decode_to_what_was_packed(fields, data):
    texts, values, packed, offset = [], [], 0, 0
    for number, (skip, width, signed) in enumerate(fields):
        offset += skip
        low = -(1 << width - 1) if signed else 0
        values.append(data.draw(st.integers(low, low + (1 << width) - 1)))
        packed |= values[-1] % (1 << width) << offset
        texts.append(f"f{number}:{f'{offset}:' if skip else ''}{-width if signed else width}")
        offset += width
    parsed = parse_encoding(",".join(texts))
    assert [field.decode(np.array([packed], np.uint64))[0] for field in parsed.values()] == values


@given(st.text("layer:,-0123456 x\n٣", max_size=20) | st.text())
def test_any_encoding_gives_fields_or_our_error(text):
    try:
        fields = parse_encoding(text)
    except InputError as error:
        assert "cellID encoding" in str(error)
    else:
        assert all(0 < field.width <= 64 - field.offset for field in fields.values())
