import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from garlic_gpu import ConfigError
from garlic_gpu.leakage import Design
from garlic_gpu.leakage.design import IDEAL, NOMINAL, REDUCED
from garlic_gpu.leakage.profile import FEATURE_NAMES, fit_gamma, last_layers_share, profile_features, shower_maximum
from tests.leakage.conftest import packaged

DEPTH = torch.arange(1, 61) * 0.65
sparse_profiles = arrays(np.float32, (3, 60), elements=st.sampled_from([0, 0, 0, 2.0**-40, 2.0**-13, 1.0, 1e4]))


def gamma_profile(a, b):
    return (3 * DEPTH**a * torch.exp(-b * DEPTH))[None]


def features(energy, depth):
    return dict(zip(FEATURE_NAMES, profile_features(energy, depth.expand_as(energy))[0].tolist(), strict=True))


@pytest.mark.parametrize("refinements", [0, 2])
def test_fit_recovers_an_exact_curve(refinements):
    fit = fit_gamma(gamma_profile(4.0, 0.5), DEPTH, refinements)
    assert [fit.log_c.exp().item(), fit.a.item(), fit.b.item()] == pytest.approx([3, 4, 0.5], rel=5e-3)


def test_refined_fit_keeps_the_sum_of_a_noisy_profile():
    energy = torch.tensor(packaged("fixed_10")["layer_energy"][:, :32])
    ratio = fit_gamma(energy, DEPTH[:32], 2)(DEPTH[:32]).sum(1) / energy.sum(1)
    assert ratio.median().item() == pytest.approx(1, abs=1e-3)


def test_features_are_those_of_the_gamma_distribution():
    law = scipy.stats.gamma(5, scale=2)
    whole, cut = features(gamma_profile(4, 0.5), DEPTH), features(gamma_profile(4, 0.5)[:, :24], DEPTH[:24])
    assert 10 * whole["mean_depth"] == pytest.approx(law.mean(), rel=0.01)
    assert 10 * whole["depth_spread"] == pytest.approx(law.std(), rel=0.01)
    assert 10 * whole["maximum_depth"] == pytest.approx(8, abs=0.65)
    assert cut["fit_tail"] ** 2 == pytest.approx(law.sf(24 * 0.65), rel=0.02)


def test_shower_maximum_and_el6_by_hand():
    energy = torch.tensor([[0, 9, 0, 0, 4, 4, 4, 0, 0, 1, 1, 1.0]])
    assert shower_maximum(energy).item() == 4
    assert last_layers_share(energy).item() == pytest.approx(7 / 24)


def test_features_ignore_the_scale_and_the_other_rows():
    energy = torch.tensor(packaged("fixed_50")["layer_energy"][:20])
    together = profile_features(energy, DEPTH.expand_as(energy))
    torch.testing.assert_close(profile_features(1024 * energy[7:8], DEPTH[None]), together[7:8])


@given(sparse_profiles, st.integers(1, 60))
def test_features_of_any_profile_are_finite(energy, n_layers):
    energy = torch.tensor(energy[:, :n_layers])
    assert profile_features(energy, DEPTH[:n_layers].expand_as(energy)).isfinite().all()


def test_designs_read_the_papers_layers():
    assert (REDUCED.read + 1).tolist() == [*range(1, 17), *range(18, 33, 2)]
    assert (NOMINAL.read + 1).tolist() == [*range(1, 21), *range(22, 41, 2)]
    assert IDEAL.read.tolist() == list(range(60))
    assert REDUCED.weights.tolist() == [1] * 16 + [2] * 8
    assert (REDUCED.floor, Design.parse(" 30 + 0").floor) == (Design(16, 22), IDEAL)
    assert (REDUCED.cost(0.3), Design(30, 0).cost(0.75)) == pytest.approx((0.8, 0.9375))


@pytest.mark.parametrize("text", ["16", "16+", "16-8", "16+8+2", "1.5+8", "0+20", "2+2", "41+10", "9" * 5000 + "+1"])
def test_impossible_designs_are_refused(text):
    with pytest.raises(ConfigError, match="no design"):
        Design.parse(text)


def test_fillings_restore_what_they_model():
    curve, line = gamma_profile(4, 0.5).numpy(), np.arange(60.0)[None]
    np.testing.assert_allclose(REDUCED.view(curve, "fit"), curve[:, :32], rtol=2e-3)
    np.testing.assert_array_equal(REDUCED.view(line, "neighbours"), line[:, :32])


@given(sparse_profiles, st.integers(1, 30), st.integers(5, 15), st.sampled_from(["fit", "neighbours"]))
def test_a_view_keeps_its_layers_and_ignores_the_others(energy, thin, thick, filling):
    design, changed = Design(thin, thick), np.full_like(energy, np.nan)
    changed[:, design.read] = energy[:, design.read]
    view = design.view(changed, filling)
    assert np.isfinite(view).all() and (view >= 0).all()
    np.testing.assert_array_equal(view[:, design.read], energy[:, design.read])
