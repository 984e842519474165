import awkward as ak
import numpy as np
import pytest
import torch

import garlic_gpu
from garlic_gpu import GarlicError, InputError
from garlic_gpu.io import write_hit_table
from garlic_gpu.models.card import model_for
from garlic_gpu.models.network import mlp
from garlic_gpu.networks import CALIBRATION_GEV
from garlic_gpu.training.calibration import calibrate, flat_weights
from garlic_gpu.training.fitting import Plan, binary_loss, fit
from garlic_gpu.training.sample import Labelled
from garlic_gpu.training.variations import Faults, add_faults, move_neutrals
from tests.toys import ILD, event, reconstruct, shower

DEMO = garlic_gpu.demo_file()


@pytest.fixture(scope="module")
def sample():
    return Labelled.of(garlic_gpu.read(DEMO, truth=True), ILD)


def test_training_on_one_small_file_is_repeatable_and_learns_its_energy_scale(tmp_path, sample, caplog):
    hits = ak.with_field(sample.events.hits, sample.events.hits.energy * 0.85, "energy")
    write_hit_table(table := tmp_path / "dim.parquet", ak.with_field(sample.events, hits, "hits"), ILD)
    cards = [garlic_gpu.train(table, tmp_path / name, variations=1, seed=3) for name in "ab"]
    assert model_for(ILD, tmp_path / "a").sha256 == model_for(ILD, tmp_path / "b").sha256
    assert (cards[0].training_events, cards[0].validation_events) == (6, 2)
    assert cards[0].started_from == f"ild {model_for(ILD, None).sha256[:12]}"
    assert "will stay close" in caplog.text
    before, after = (garlic_gpu.reconstruct(table, model=model).photons.energy for model in (None, tmp_path / "a"))
    assert ak.sum(after) / ak.sum(before) == pytest.approx(1 / 0.85, abs=0.07)


def test_without_hit_counting_the_energy_follows_the_calibration(tmp_path, sample):
    assert not garlic_gpu.train(DEMO, tmp_path / "model", variations=0, count_hits=False).counts_hits
    events = event(shower(0, 0, 1.5))
    brighter = ak.with_field(events, ak.with_field(events.hits, events.hits.energy * 1.2, "energy"), "hits")
    plain, bright = (reconstruct(e, "best", model=tmp_path / "model").photons.energy[0, 0] for e in (events, brighter))
    assert bright / plain == pytest.approx(1.2, abs=0.04)


def test_energy_only_leaves_the_other_networks_as_they_were(tmp_path):
    garlic_gpu.train(DEMO, tmp_path / "model", variations=0, energy_only=True)
    before, after = (model_for(ILD, path).tensors for path in (None, tmp_path / "model"))
    changed = {name.split(".")[0] for name in before if not np.array_equal(before[name], after[name])}
    assert {"calibration"} <= changed <= {"energy", "calibration", "error_scale"}


@pytest.mark.parametrize("options", [{"max_events": 2}, {"from_scratch": True}])
def test_too_little_data_is_said_and_leaves_no_file(tmp_path, options):
    with pytest.raises(InputError, match="too little data"):
        garlic_gpu.train(DEMO, tmp_path / "model", **options)
    assert list(tmp_path.iterdir()) == []


def test_an_existing_model_or_an_input_is_not_replaced(tmp_path):
    (model := tmp_path / "model").write_text("mine")
    with pytest.raises(GarlicError, match="--overwrite"):
        garlic_gpu.train(DEMO, model)
    with pytest.raises(GarlicError, match="is an input"):
        garlic_gpu.train(DEMO, DEMO, overwrite=True)
    assert model.read_text() == "mine"


def test_a_fit_recovers_known_odds_and_keeps_a_start_that_it_cannot_better():
    random = np.random.default_rng(0)

    def rows(n, slope):
        x = random.normal(100, 5, (n, 1)).astype(np.float32)
        return {"inputs": x, "target": random.random(n) < 1 / (1 + np.exp(-slope * (x[:, 0] - 100)))}

    def log_odds(weights):
        network = mlp([1, 8, 1])
        network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return network(torch.tensor([[95.0], [100.0], [105.0]]))[:, 0].tolist()

    plan = Plan((8,), 1, epochs=10, rate=2e-2)
    fitted = fit(plan, binary_loss, rows(20_000, 0.3), rows(5000, 0.3), {}, 0)
    assert log_odds(fitted) == pytest.approx([-1.5, 0, 1.5], abs=0.15)
    misled = fit(plan, binary_loss, rows(2000, -0.3), rows(5000, 0.3), fitted, 0)
    assert log_odds(misled) == pytest.approx(log_odds(fitted), abs=1e-3)


def test_calibration_removes_a_nonlinearity_and_weights_flatten_a_spectrum():
    random = np.random.default_rng(0)
    true = np.exp(random.triangular(np.log(0.2), 0, np.log(200), 60_000))
    estimate = 1.04 * true**0.99 * np.exp(random.normal(0, 0.05, len(true)))
    factors = calibrate(estimate, 0.1 * estimate, true)
    assert factors["error_scale"] == pytest.approx([0.5], rel=0.03)
    response = estimate * np.interp(np.log(estimate), np.log(CALIBRATION_GEV), factors["calibration"]) / true
    bins = [(true > low) & (true < 3 * low) for low in (0.5, 3, 20)]
    assert [np.median(response[chosen]) for chosen in bins] == pytest.approx([1, 1, 1], abs=0.003)
    weights = [flat_weights(true)[chosen].sum() for chosen in bins]
    assert max(weights) / min(weights) < 1.1


def test_moving_showers_moves_photons_alone_and_keeps_their_energy(sample):
    moved = move_neutrals(sample, np.random.default_rng(0))

    def centres(labelled):
        hits = ak.flatten(labelled.events.hits)
        return (
            labelled.truth.deposit.T
            @ np.column_stack([hits.x, hits.y, hits.z])
            / (labelled.truth.deposited[:, None] + 1e-9)
        )

    large = sample.truth.deposited > 2
    shift = np.linalg.norm(centres(moved) - centres(sample), axis=1)
    assert 20 < np.median(shift[large & sample.truth.is_true_photon]) < 45
    assert np.median(shift[large & sample.truth.tracked]) < 0.5
    assert moved.truth.deposited[large] == pytest.approx(sample.truth.deposited[large], rel=0.02)
    assert moved.truth.deposit.sum(axis=1) == pytest.approx(ak.flatten(moved.events.hits.energy), rel=1e-4)


def test_faults_are_as_large_as_asked(sample):
    faulty = add_faults(sample, Faults(dead_cells=0.05, noise_hits=100, track_smear_mm=3), np.random.default_rng(0))
    is_noise = faulty.truth.deposit.sum(axis=1) == 0
    assert is_noise.sum() == 800
    assert (~is_noise).sum() / sample.truth.hit_offsets[-1] == pytest.approx(0.95, abs=0.005)
    moves = [ak.flatten(faulty.events.tracks[axis] - sample.events.tracks[axis]) for axis in "xyz"]
    assert np.sqrt(np.sum(np.square(moves)) / len(moves[0]) / 2) == pytest.approx(3, rel=0.1)
