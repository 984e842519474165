"""Input that would give wrong photons is refused, with its cause."""

import os

import awkward as ak
import numpy as np
import pytest
import uproot

from garlic_gpu import io
from garlic_gpu.errors import InputError
from garlic_gpu.io import checks
from tests.io.toy import assert_hits, make_toy, same


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"x,y,z\n1,2,3\n", "not a ROOT file"),
        (lambda data: bytes.fromhex("00000028abadcafe") + data, "lcio2edm4hep"),
        (lambda data: data[:30], "damaged"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:-1], "truncated"),
    ],
)
def test_files_that_are_not_whole_root_files(change, message, toy_file, tmp_path):
    path = tmp_path / "bad.root"
    path.write_bytes(change(toy_file.read_bytes()))
    with pytest.raises(InputError, match=rf"bad\.root.*{message}"):
        io.read_events(path)


def test_damage_anywhere_gives_events_or_our_error(toy_file, tmp_path):
    data, path = toy_file.read_bytes(), tmp_path / "bad.root"
    with uproot.open(toy_file) as file:
        baskets = file["events"]["ECALBarrel.energy"].member("fBasketSeek")[:3] + 100
    refused = 0
    for start in [*baskets, *np.random.default_rng(1).integers(len(data) - 300, size=20)]:
        path.write_bytes(data[:start] + bytes(300) + data[start + 300 :])
        try:
            assert len(io.read_events(path)) == 5  # ROOT keeps no checksum of an uncompressed basket
        except InputError:
            refused += 1
    assert refused >= 3


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        io.read_events(tmp_path / "absent.root")
    with pytest.raises(InputError, match="is a folder"):
        io.open_source(tmp_path)
    with pytest.raises(InputError, match=r"holds no \.root"):
        io.read_events(tmp_path)
    with uproot.recreate(tmp_path / "other.root") as file:
        file.mktree("Delphes", {"x": np.float32})
    with pytest.raises(InputError, match=r"no tree 'events' \(it holds Delphes\)"):
        io.read_events(tmp_path / "other.root")


@pytest.mark.parametrize(
    "name", ["a b.root", "é:events.root", "run[1]%20.ROOT", "no_suffix", os.fsdecode(b"\xe9.root")]
)
def test_any_name_will_do(name, toy_file, tmp_path):
    (tmp_path / name).write_bytes(toy_file.read_bytes())
    ((_, path),) = io.expand_inputs(tmp_path / name)
    assert same(io.read_events(path), io.read_events(toy_file))


@pytest.mark.parametrize(
    ("member", "value", "message"),
    [
        ("energy", np.nan, "not finite"),
        ("energy", np.inf, "not finite"),
        ("energy", -0.01, "negative"),
        ("energy", 1e6, "limit is 10000 GeV"),
        ("position.y", np.nan, "not finite"),
        ("position.z", 1e9, "far outside"),
    ],
)
def test_one_bad_hit_is_named(member, value, message, read):
    toy = make_toy()
    toy.rows["ECALBarrel"][3][17][member] = value
    with pytest.raises(InputError, match=f"entry 3, hit 17: .*{message}"):
        read(toy, entry_start=2)


@pytest.mark.parametrize("name", ["ild", "cld"])
@pytest.mark.parametrize(
    ("members", "factor", "message"),
    [
        (["energy"], 1000, "MeV"),
        (["energy"], 1 / 0.006, "MIPs"),
        (["energy"], 1 / 40, "deposits in silicon"),
        (["position.x", "position.y", "position.z"], 0.1, "positions are in cm"),
        (["position.x", "position.y", "position.z"], 1e-3, "positions are in m;"),
        (["position.x", "position.y"], 0.8, "inspect --describe"),
    ],
)
def test_wrong_units_and_sizes(name, members, factor, message, read):
    toy = make_toy(name)
    for collection in toy.detector.collections.hits:
        for member in members:
            toy.change(collection, member, lambda value: value * factor)
    with pytest.raises(InputError, match=message):
        read(toy)


def test_simulated_hits_in_mev(read):
    toy = make_toy(simulated=True).drop("ECALBarrel", "ECALEndcap")
    with pytest.raises(InputError, match="MeV"):
        read(toy.change("All_Contributions", "energy", lambda energy: 1000 * energy), tracks="truth")


def test_a_copied_hit_is_refused_but_two_hits_in_a_cell_are_kept(read):
    toy = make_toy()
    toy.add("ECALEndcap", 4, dict(toy.rows["ECALEndcap"][4][5]))
    with pytest.raises(InputError, match="entry 4, hit 120 is a repeated cell"):
        read(toy)
    toy.rows["ECALEndcap"][4][-1]["energy"] = 0.5
    toy.hits[4].append((*toy.hits[4][65][:3], 0.5, toy.hits[4][65][4]))
    assert_hits(read(toy), toy.hits)


def test_the_same_event_twice_is_no_repeat(events):
    assert len(io.as_events(ak.concatenate([events, events]))[0]) == 10


def test_a_named_detector_is_checked(read):
    with pytest.raises(InputError, match="do not fit detector 'cld'"):
        read(make_toy("clic"), detector="cld")
    with pytest.raises(InputError, match=r"lacks the ECAL hits of detector 'ild'.*it has ECALBarrel"):
        read(make_toy("clic"), detector="ild")


def test_a_missing_part_is_not_taken_for_an_empty_one(read):
    with pytest.raises(InputError, match="lacks ECALEndcap"):
        read(make_toy().drop("ECALEndcap"))


def test_cld_and_clic_with_endcap_hits_alone(read):
    def forward(name, simulated=False):
        toy = make_toy(name, simulated=simulated)
        for key in {"ECALBarrel", "ECalBarrelCollection"} & set(toy.rows):
            toy.rows[key] = [[] for _ in toy.rows[key]]
        return toy

    with pytest.raises(InputError, match=r"fit cld and clic alike.*--detector"):
        read(forward("cld"))
    assert io.detector_of(read(forward("cld", simulated=True))).name == "cld"
    toy = forward("clic")
    toy.add("ECALOther", None, toy.rows["ECALEndcap"][0][0])
    assert io.detector_of(read(toy)).name == "clic"


def test_limits(toy_file, monkeypatch):
    hits = ak.zip(dict.fromkeys(("x", "y", "z", "energy"), np.zeros((1, 2_000_001), np.float32)))
    with pytest.raises(InputError, match="2,000,001 hits; the limit is 2,000,000"):
        io.as_events({"hits": hits}, "ild", "none")
    tracks = ak.zip(dict.fromkeys(("x", "y", "z", "phi", "omega", "tan_lambda"), np.ones((1, 10_001))))
    with pytest.raises(InputError, match="10,001 tracks; the limit is 10,000"):
        io.as_events({"hits": hits[:, :0], "tracks": tracks}, "ild")
    for limit, noun in (("MAX_TRACKS", "1 tracks"), ("MAX_HITS", "120 hits")):
        monkeypatch.setattr(checks, limit, 0)
        with pytest.raises(InputError, match=f"entry 2 has {noun}"):
            io.read_events(toy_file, entry_start=1)
