import re
from dataclasses import replace

import numpy as np
import pytest

from garlic_gpu import ConfigError, InputError, leakage, leakage_study
from garlic_gpu.leakage.design import REDUCED
from garlic_gpu.leakage.fitting import fit_regressor
from garlic_gpu.leakage.layers import PAPER_STACK
from garlic_gpu.leakage.table import Showers, write_layer_table
from garlic_gpu.study.claims import judge
from garlic_gpu.study.corrections import EL6, ENSEMBLE, NETWORK, UNCORRECTED, Corrections
from garlic_gpu.study.samples import read_samples
from garlic_gpu.study.trial import Measured, Trial, resolution_ratio
from tests.leakage.conftest import packaged


def test_a_trained_model_corrects_its_design(tmp_path, command):
    model = tmp_path / "thin.safetensors"
    assert command("leakage", "train", "--design", "12+6", "--theta", "0:40deg", "-o", model)[0] == 0
    showers = packaged("fixed_250")
    energy = leakage.apply(showers, model=model)["energy"]
    plain = showers["layer_energy"][:, :12].sum(1) + 2 * showers["layer_energy"][:, 13:24:2].sum(1)
    assert energy.mean() == pytest.approx(250, rel=0.01)
    assert energy.std() / energy.mean() < 0.5 * plain.std() / plain.mean()
    assert leakage.load_model(model).card.theta_range == pytest.approx((0, np.radians(40)))


def test_training_is_seeded():
    showers = packaged("wide")
    first, again, other = (
        leakage.apply(showers, model=fit_regressor(showers, REDUCED, seed=seed, steps=20))["energy"]
        for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()


def test_training_refuses_what_cannot_give_a_valid_model():
    wide = packaged("wide")
    with pytest.raises(InputError, match="too few"):
        leakage.train(wide.take(slice(50)))
    with pytest.raises(InputError, match="wider spectrum"):
        leakage.train(packaged("fixed_50"))
    with pytest.raises(ConfigError, match="simulate past both its ends"):
        leakage.train(packaged("spectrum"), energy="10:300")
    with pytest.raises(InputError, match="both must be in GeV"):
        leakage.train({**wide.columns, "layer_energy": 1000 * wide["layer_energy"]})
    with pytest.raises(InputError, match=r"is from a stack .* from a barrel"):
        leakage.train([wide, packaged("barrel")])


def test_resolution_has_the_error_of_equation_1():
    values = np.random.default_rng(1).normal(2, 0.1, 5000)
    trial = Trial(Showers({"theta": values}), {"wide": values, "narrow": (values + 2) / 2})
    resolution = trial.resolution("wide")
    assert resolution.value == pytest.approx(0.05, rel=0.03) and resolution.error == pytest.approx(
        resolution.value / 100
    )
    assert resolution_ratio([trial], "narrow", "wide") == pytest.approx((0.5, 0), abs=2e-3)


@pytest.mark.parametrize(("ratio", "verdict"), [(0.9, "agrees"), (0.99, "unresolved"), (1.1, "disagrees")])
def test_verdicts(ratio, verdict):
    assert judge(Measured(ratio, 0.01), (0, 1)) == verdict


def responses(tables):
    corrections = Corrections(read_samples(tables), REDUCED, 1, "cpu")
    for step in corrections.steps:
        step()
    return corrections.results


def with_more_leakage(showers, rows):
    energy = showers["layer_energy"].copy()
    energy[rows, 40:] *= 50
    return replace(showers, columns={**showers.columns, "layer_energy": energy})


def correction(trial, method):
    return trial.response[method] / trial.response[UNCORRECTED]


def test_the_tested_energy_is_left_out():
    low, tested, high = (packaged(f"fixed_{energy}").take(slice(100)) for energy in (40, 50, 60))
    before, after = (responses([low, each, high]).fixed for each in (tested, with_more_leakage(tested, slice(None))))
    for method in (EL6, ENSEMBLE):
        np.testing.assert_allclose(correction(after[50], method), correction(before[50], method), rtol=1e-5)
        assert not np.allclose(correction(after[40], method), correction(before[40], method), rtol=1e-3)


def test_a_spectrums_shower_is_not_corrected_by_its_own_leakage():
    showers = packaged("spectrum_angles").take(slice(200))
    before, after = (correction(responses(each).varied, NETWORK) for each in (showers, with_more_leakage(showers, 0)))
    assert after[0] == pytest.approx(before[0], rel=1e-5) and not np.allclose(after, before, rtol=1e-4)


def test_the_packaged_study_has_every_figure_and_claim(tmp_path):
    study = leakage_study(output=tmp_path / "study.html", scan=["20+10"])
    page = (tmp_path / "study.html").read_text(encoding="utf-8")
    assert [int(number) for number in re.findall(r">Figure (\d+)\.", page)] == list(range(2, 17))
    verdicts = {claim.statement: claim.verdict for claim in study.claims}
    assert "not tested" not in verdicts.values()
    assert verdicts["EL6 is better than shower maximum"] == "agrees"
    assert verdicts["The silicon samples 0.01869 of the energy"] == "disagrees"
    assert f"{sum(len(packaged(path.stem)) for path in leakage.SAMPLE_FOLDER.iterdir()):,} packaged showers" in page


def test_a_study_of_one_table_says_what_it_lacks(tmp_path, command):
    own = replace(packaged("fixed_50"), layers=PAPER_STACK.model_copy(update={"silicon": 0.5}))
    write_layer_table(tmp_path / "<b>$x$.parquet", own)
    status, said = command("leakage", "study", tmp_path, "--design", "12+6", "-o", tmp_path / "study.html")
    page = (tmp_path / "study.html").read_text(encoding="utf-8")
    assert status == 0 and "not tested" in said
    assert "no showers for figure 14, 15, 16" in page and "&lt;b&gt;$x$.parquet" in page and "<b>$x$" not in page


def test_repeated_showers_are_refused():
    with pytest.raises(InputError, match="hold the same showers"):
        leakage_study([packaged("fixed_50"), packaged("fixed_50").take(slice(100))])
