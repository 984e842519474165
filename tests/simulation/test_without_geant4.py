import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from garlic_gpu import ConfigError, GarlicError, load_detector, simulate
from garlic_gpu.leakage.layers import PAPER_BARREL, SILICON_X0, TUNGSTEN_X0
from garlic_gpu.leakage.ranges import parse_range
from garlic_gpu.simulation import requirements
from garlic_gpu.simulation.calibration import stored_factors
from garlic_gpu.simulation.job import Jets, Job
from garlic_gpu.simulation.layout import BOARD_X0, detector_parts, paper_barrel
from garlic_gpu.simulation.progress_folder import ProgressFolder
from garlic_gpu.simulation.sources import Particle, two_photon_decay
from tests.simulation.conftest import edited


@pytest.mark.parametrize("name", ["ild", "cld", "clic", "sid"])
def test_a_stored_calibration_is_fresh_and_serves_only_what_it_was_measured_for(name):
    def stored(detector, *commands):
        return stored_factors(Job(geometry=detector, source=Jets(energy=50), seed=9, commands=commands))

    assert stored(edited(name).model_copy(update={"name": "mine"})), "run workflows/calibrate_simulation.py"
    assert not stored(edited(name, field=1.0))
    assert not stored(edited(name, "endcap", photon_response=1.2))
    assert not stored(edited(name), "/run/setCut 0.1 mm")


@pytest.mark.parametrize("name", ["ild", "cld", "clic", "sid"])
def test_layers_hold_the_described_radiation_lengths(name):
    detector = load_detector(name)
    for part, stack in zip(detector_parts(detector), (detector.barrel, detector.endcap), strict=True):
        plate, space = part.sandwich.plate_thickness, part.sandwich.space
        x0 = plate / TUNGSTEN_X0 + (space - plate) / BOARD_X0 + detector.silicon_thickness / SILICON_X0
        np.testing.assert_allclose(x0, stack.layer_x0, atol=0.02)


def test_endcap_cells_cover_the_polygon_without_its_hole():
    _, endcap = detector_parts(load_detector("cld"))
    area = 12 * math.tan(math.pi / 12) * endcap.outer_radius**2 - math.pi * endcap.hole_radius**2
    assert 0.99 * area < endcap.rows[:, 2].sum() * endcap.cell**2 < area


def test_the_papers_modules_fill_the_barrel_once():
    barrel, random = paper_barrel(PAPER_BARREL), np.random.default_rng(1)
    points = random.uniform(1200, 1600, 5000) * np.exp(2j * np.pi * random.random(5000))
    local = points * np.exp(-1j * barrel.azimuth(np.arange(12)))[:, None]
    depth, thickness = local.real - barrel.radius, barrel.sandwich.thickness
    inside = (depth > 0) & (depth < thickness) & (np.abs(local.imag - barrel.shift) < barrel.half_width(depth))
    np.testing.assert_array_equal(inside.sum(0), (depth.max(0) > 0) & (depth.max(0) < thickness))


@given(st.tuples(*[st.floats(-50, 50)] * 3), st.integers(0, 100))
def test_a_pi0s_photons_have_its_four_momentum(momentum, seed):
    pi0 = Particle(111, 1, 0, -1, np.array(momentum), 0.135, np.zeros(3), np.zeros(3))
    _, first, second = two_photon_decay(pi0, np.random.default_rng(seed))
    np.testing.assert_allclose(first.momentum + second.momentum, momentum, atol=1e-9)
    assert sum(math.hypot(*each.momentum) for each in (first, second)) == pytest.approx(math.hypot(*momentum, 0.135))


@pytest.mark.parametrize(
    ("given", "name", "expected"),
    [
        (50, "energy", (50, 50)),
        (" 20 : 300 GeV", "energy", (20, 300)),
        ("0:90deg", "theta", (0, math.pi / 2)),
        ("-180deg:180DEG", "phi", (-math.pi, math.pi)),
        ((0.1, 0.2), "theta", (0.1, 0.2)),
    ],
)
def test_ranges_as_users_type_them(given, name, expected):
    assert parse_range(given, name) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give the gun an energy"),
        ({"energy": "300:20"}, "rising range"),
        ({"energy": "5 MeV"}, "in GeV"),
        ({"energy": "nan"}, "in GeV"),
        ({"energy": 50_000}, "at most 3000 GeV"),
        ({"energy": 5, "theta": 30}, "write degrees as 30deg"),
        ({"energy": 5, "phi": 30}, "write degrees as 30deg"),
        ({"energy": 5, "events": 0}, "ask for 1 to"),
        ({"energy": 5, "seed": -1}, "seed"),
        ({"energy": 5, "tungsten": -1}, "tungsten"),
        ({"energy": 5, "detector": "barrel", "tungsten": 10}, "too deep"),
        ({"energy": 5, "detector": "cld", "tungsten": 3}, "edit a detector's file"),
        ({"energy": 5, "detector": "stak"}, "no detector 'stak'"),
        ({"jets": True}, "jets need a described detector"),
        ({"jets": True, "detector": "cld", "particle": "e-"}, "belong to the gun"),
        ({"jets": True, "detector": edited("cld", cell_size=1.0)}, "use larger cells"),
        ({"jets": True, "detector": edited("cld", "endcap", z=2000.0, outer_radius=2300.0)}, "cut into the barrel"),
        ({"jets": True, "detector": edited("cld", "barrel", layer_x0=(2.0,) * 40)}, "layer 0 has no room"),
    ],
)
def test_mistakes_are_named_before_any_work(tmp_path, options, message):
    with pytest.raises(ConfigError, match=message):
        simulate(tmp_path / "out.parquet", **options)
    assert not list(tmp_path.iterdir())


def test_what_is_missing_is_named_with_its_remedy(tmp_path, monkeypatch, command):
    arguments = "simulate", "--energy", 5, "-o", tmp_path / "out.parquet"
    monkeypatch.setattr(requirements, "find_spec", lambda module: None)
    status, said = command(*arguments)
    assert status == 1 and "pip install 'garlic-gpu[simulation]'" in said

    monkeypatch.setattr(requirements, "find_spec", lambda module: object())
    for variable in requirements.DATA_SETS:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GEANT4_DATA_DIR", str(tmp_path))
    (tmp_path / "G4EMLOW8.8").mkdir()
    status, said = command(*arguments)
    assert status == 1 and "data sets ENSDFSTATE3.0, " in said and "geant4-data-particlexs=4.2.0" in said


@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 40), st.integers(1, 9), st.randoms())
def test_resuming_makes_each_event_once(tmp_path_factory, n_first, first_size, n_events, size, random):
    folder = ProgressFolder(tmp_path_factory.mktemp("run") / "out.parquet", {}, False)
    for numbers in list(folder.missing(n_first, first_size)):
        if random.random() < 0.5:
            folder.part(numbers).touch()
    made = [number for numbers in (*folder.parts(), *folder.missing(n_events, size)) for number in numbers]
    assert sorted(number for number in made if number < n_events) == list(range(n_events))


def test_a_users_folder_is_never_taken_for_chunks(tmp_path):
    (tmp_path / "out.parquet.parts").mkdir()
    (tmp_path / "out.parquet.parts" / "notes.txt").touch()
    with pytest.raises(GarlicError, match="is in the way"):
        ProgressFolder(tmp_path / "out.parquet", {}, True)
    assert (tmp_path / "out.parquet.parts" / "notes.txt").exists()
