import os
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest

from garlic_gpu import ConfigError, GarlicError, leakage, load_detector, simulate
from garlic_gpu.evaluation.truth import label_truth
from garlic_gpu.io import read_events
from garlic_gpu.leakage.table import BARREL_COLUMNS
from tests.leakage.conftest import packaged
from tests.simulation.conftest import edited

pytestmark = pytest.mark.usefixtures("geant4")


def test_the_stack_gives_showers_like_the_packaged_ones(tmp_path, command):
    output = tmp_path / "stack.parquet"
    assert (
        command("simulate", "--energy", "12:15", "--theta", "0:40deg", "-n", 12, "--workers", 1, "-o", output)[0] == 0
    )
    showers = leakage.read_layer_table(output)
    assert 0 < showers["theta"].min() < showers["theta"].max() < np.radians(40)
    assert np.mean(leakage.apply(output)["energy"] / showers["true_energy"]) == pytest.approx(1, abs=0.06)
    assert showers["layer_energy"].sum() / showers["true_energy"].sum() == pytest.approx(
        packaged("fixed_10")["layer_energy"].sum(1).mean() / 10, rel=0.06
    )
    assert [path.name for path in tmp_path.iterdir()] == ["stack.parquet"]


def test_an_interrupted_run_resumes_to_the_same_showers(tmp_path, monkeypatch):
    options = {"energy": "0.5:1", "events": 6, "seed": 5}
    whole = leakage.read_layer_table(simulate(tmp_path / "whole.parquet", **options, workers=2))

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    output, reports = tmp_path / "resumed.parquet", []
    monkeypatch.setattr("garlic_gpu.simulation.driver.MAX_CHUNK_EVENTS", 2)
    with pytest.raises(KeyboardInterrupt):
        simulate(output, **options, workers=1, progress=interrupt)
    assert not output.exists()
    with pytest.raises(GarlicError, match="seed was 5, and is now 6"):
        simulate(output, **options | {"seed": 6})
    simulate(output, **options, workers=1, progress=lambda done, total: reports.append(done))
    assert reports == [2, 4, 6]
    np.testing.assert_equal(leakage.read_layer_table(output).columns, whole.columns)
    assert len(np.unique(whole["layer_energy"].sum(1))) == 6


def test_a_muon_crosses_the_barrels_overlap_where_geometry_says(tmp_path):
    options = {"particle": "mu-", "energy": 100, "phi": "10deg", "events": 5, "workers": 1}
    showers = leakage.read_layer_table(simulate(tmp_path / "mu.parquet", "barrel", **options), optional=BARREL_COLUMNS)
    first, second = np.hsplit(np.median(showers["module_energy"], axis=0) > 0, 2)
    # It meets the second module's face at 1264 / cos(20°), which is 60.7 mm, or 16 layers, into the first.
    assert np.flatnonzero(first)[:16].tolist() == list(range(16)) and not first[17:40].any()
    assert second[:40].all()
    assert np.median(showers["module_radius"][:, 60]) == pytest.approx(1267.6 / np.cos(np.radians(20)), abs=1.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"particle": "electron"}, "cannot shoot 'electron'"),
        ({"commands": ["/run/setCat 1 mm"]}, "no command '/run/setCat'"),
        ({"commands": ["/run/setCut 1 GeV"]}, "refused the parameters"),
    ],
)
def test_what_geant4_does_not_know_is_named_and_leaves_nothing(tmp_path, options, message):
    with pytest.raises(ConfigError, match=message):
        simulate(tmp_path / "out.parquet", energy=1, workers=1, **options)
    assert not list(tmp_path.iterdir())


def test_no_volumes_overlap(geant4):
    script = """
import os, geant4_pybind as g4
from garlic_gpu import load_detector
from garlic_gpu.leakage.layers import *
from garlic_gpu.simulation.layout import *
from garlic_gpu.simulation.volumes import *
coarse = load_detector("sid").model_copy(update={"cell_size": 30.0})
worlds = build_stack(ThinLayers(gap=1)), build_ecal(paper_barrel(PAPER_BARREL)), build_ecal(*detector_parts(coarse))
def overlaps(volume, seen):
    daughters = [volume.GetDaughter(i) for i in range(volume.GetNoDaughters())]
    inner = {d.GetLogicalVolume().GetName(): d.GetLogicalVolume() for d in daughters}
    seen += [d.CheckOverlaps(100, 1e-4, False) for d in daughters if not d.IsReplicated()]
    for each in inner.values():
        overlaps(each, seen)
    return seen
found = [flag for world in worlds for flag in overlaps(world.volume, [])]
print("RESULT", len(found) > 500, sum(found), flush=True)
os._exit(0)
"""
    run = subprocess.run([sys.executable, "-c", script], env=os.environ | geant4, capture_output=True, text=True)
    assert run.stdout.splitlines()[-1:] == ["RESULT True 0"], run.stderr[:2000]


@pytest.fixture(scope="module")
def jets(tmp_path_factory):
    output = tmp_path_factory.mktemp("jets") / "sid.parquet"
    return read_events(simulate(output, "sid", jets=True, events=4, seed=7, workers=1), truth=True)


def test_jets_conserve_energy_and_are_numbered(jets):
    stable = jets.particles[jets.particles.status == 1]
    energy = np.sqrt(stable.px**2 + stable.py**2 + stable.pz**2 + stable.mass**2)
    assert ak.sum(energy, axis=1).tolist() == pytest.approx([91.2] * 4, rel=1e-4)
    assert (jets.run.tolist(), jets.event.tolist()) == ([7] * 4, [0, 1, 2, 3])
    photons = stable[stable.pdg == 22]
    assert ak.mean(jets.particles[photons.parent].pdg == 111) > 0.8


def test_a_new_description_is_calibrated_to_its_photon_response(tmp_path):
    detector = edited("sid", "barrel", photon_response=1.3)
    output = simulate(tmp_path / "gun.parquet", detector, energy=10, theta="70:110deg", events=10, workers=2)
    assert ak.sum(read_events(output).hits.energy) == pytest.approx(1.3 * 100, rel=0.06)


def test_photons_hits_are_calibrated_and_lie_where_they_flew(jets):
    truth = label_truth(jets, load_detector("sid"))
    photons = np.flatnonzero(truth.is_true_photon & (truth.energy > 1))
    assert len(photons) > 10
    assert truth.deposited[photons].sum() == pytest.approx(truth.energy[photons].sum(), rel=0.07)
    xyz = np.column_stack([ak.flatten(jets.hits[axis]).to_numpy() for axis in "xyz"])
    centres = truth.deposit.T[photons] @ xyz / truth.deposited[photons, None] - truth.vertex[photons]
    misses = np.linalg.norm(np.cross(centres, truth.direction[photons]), axis=1)
    assert np.median(misses) < 4


def test_charged_particles_reach_the_ecal_on_their_truth_helices(jets):
    particles, offsets = jets.particles, []
    for event, tracked in zip(jets, ak.local_index(particles)[particles.tracked], strict=True):
        for track, particle in zip(event.tracks.tolist(), tracked.tolist(), strict=True):
            hits = event.hits[event.deposits.hit[event.deposits.particle == particle]]
            if len(front := hits[hits.layer == 0]):
                centre = track["x"] + 1j * track["y"] - 1j * np.exp(1j * track["phi"]) / track["omega"]
                offsets.append(
                    np.abs(np.abs((front.x + 1j * front.y).to_numpy() - centre) - 1 / abs(track["omega"])).min()
                )
    assert len(offsets) > 30 and np.median(offsets) < 3
