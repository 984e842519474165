"""Files that others made, each with the outcome that is listed for it."""

import json

import awkward as ak
import numpy as np
import pytest
import uproot

from garlic_gpu import io
from garlic_gpu.detector.description import load_detector
from garlic_gpu.evaluation.truth import label_truth

CLD, CLIC = "k4mljt_output_jettags.root", "k4clue_clic_gamma_10GeV_2021-12.root"
ODD = "pyedm4hep_sample_event.root"


@pytest.fixture
def public(shared_data):
    return shared_data / "public"


@pytest.fixture
def reco(command, public, tmp_path):
    def run(name, *options):
        status, _, message = command("reco", public / name, "-o", tmp_path / "p.parquet", "--hits", "--quiet", *options)
        assert status == 0, message
        return io.load_photon_table(tmp_path / "p.parquet")

    return run


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (CLIC, ["--detector", "cld"], "do not fit detector 'cld'"),
        ("kk_sim.edm4hep.root", [], "--tracks truth"),
        ("k4mw_global_converter_maps.root", [], "--tracks truth"),
        (ODD, [], "unknown detector"),
        (ODD, ["--tracks", "truth"], "inspect --describe"),
        ("jl_2026-02_edm4hep_example.root", [], "unknown detector"),
        ("jl_2026-02_edm4hep_example_rntuple.root", [], "unknown detector"),
        ("jl_EDM4hep_example_RNTuple.root", [], "a format that uproot cannot read"),
        ("coffea_p8_ee_WW_ecm240_edm4hep.root", [], "no ECAL cells"),
        ("unroot_edm4hep_266.root", [], "no calorimeter hits"),
        ("lcio_python_test.slcio", [], "lcio2edm4hep"),
    ],
)
def test_refusals(name, options, message, command, public, tmp_path):
    status, _, said = command("reco", public / name, "-o", tmp_path / "p.parquet", *options)
    assert status == 1
    assert message in said
    assert not list(tmp_path.iterdir())


def test_the_official_cld_event(reco, public):
    table = reco(CLD)
    assert table.attrs["provenance"]["detector"]["name"] == "cld"
    events = io.read_events(public / CLD, truth=True)
    truth = label_truth(events, load_detector("cld"))
    deposit = truth.deposit[:, np.flatnonzero(truth.is_true_photon & (truth.energy > 0.5))].toarray()
    labels = table.hit_photon[0].to_numpy()
    held = np.array([deposit[labels == photon].sum(0) for photon in range(labels.max() + 1)])
    assert deposit.shape[1] == 8
    assert len(set(held.argmax(0)[held.max(0) > deposit.sum(0) / 2])) >= 7


def test_clic_single_photons(reco):
    table = reco(CLIC)
    assert table.attrs["provenance"]["detector"]["name"] == "clic"
    assert ak.num(table.photons).tolist() == [1, 1, 1]
    assert table.photons.energy[:, 0].tolist() == pytest.approx([3.7, 10.0, 5.8], rel=0.07)


@pytest.mark.parametrize(
    ("name", "detector"), [("kk_sim.edm4hep.root", "cld"), ("k4mw_global_converter_maps.root", "clic")]
)
def test_simulation_only_files(name, detector, reco):
    table = reco(name, "--tracks", "truth")
    provenance = table.attrs["provenance"]
    assert (provenance["detector"]["name"], provenance["tracks"]) == (detector, "truth")
    assert ak.all(ak.num(table.photons) >= 3)


def test_our_digitisation_is_clds(public):
    """The official event holds the simulated hits and the calibrated ones."""
    cld = load_detector("cld")
    as_simulated = cld.model_copy(update={"collections": cld.collections.model_copy(update={"hits": ("Absent",)})})
    ours, theirs = (io.read_events(public / CLD, detector=d, tracks="truth").hits[0] for d in (as_simulated, cld))
    ours, theirs = ({(h["x"], h["y"], h["z"]): h["energy"] for h in hits.tolist()} for hits in (ours, theirs))
    agree = sum(ours.get(cell) == pytest.approx(energy, rel=1e-3) for cell, energy in theirs.items())
    assert agree > 0.995 * max(len(ours), len(theirs))


def test_no_official_cld_track_is_left_pointing_backwards(public):
    tracks = io.read_events(public / CLD).tracks[0]
    assert len(tracks) == 24
    assert [round(x) for x in tracks.x[:4].tolist()] == [2041, 1073, 2066, 1872]


def test_ild_layers_are_those_of_the_cell_ids(shared_data):
    path = shared_data / "train" / "ild_tautau_01.edm4hep.root"
    with uproot.open(path) as file:
        names = zip(load_detector("ild").collections.hits, (16, 16, 15), strict=True)
        layers = [file["events"][f"{name}.cellID"].array() >> shift & 63 for name, shift in names]
    events = io.read_events(path)
    assert ak.all(events.hits.layer == ak.concatenate(layers, axis=1))
    from_positions = io.as_events(ak.without_field(events, ("hits", "layer")))[0]
    assert ak.mean(from_positions.hits.layer == events.hits.layer) > 0.999


def test_inspect_sees_the_same_in_a_ttree_and_an_rntuple(command, public):
    names = ("jl_2026-02_edm4hep_example.root", "jl_2026-02_edm4hep_example_rntuple.root")
    tree, ntuple = (json.loads(command("inspect", public / name, "--json")[1])["collections"] for name in names)
    assert tree == ntuple
    assert (list(tree["calorimeter hits"]), list(tree["tracks"])) == (["CalorimeterHitCollection"], ["TrackCollection"])


def test_the_open_data_detector_is_drafted(command, public, tmp_path):
    path = tmp_path / "odd.toml"
    assert command("inspect", public / ODD, "--describe", "-o", path)[0] == 0
    odd = load_detector(path)
    assert (odd.barrel.sides, odd.n_layers, odd.cell_size) == (16, 48, 5.1)
    assert (odd.barrel.inner_radius, odd.endcap.z) == pytest.approx((1250, 3200), abs=1)
    assert len(io.read_events(public / ODD, detector=path, tracks="truth", truth=True)) == 10
