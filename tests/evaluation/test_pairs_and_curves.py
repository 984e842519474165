import awkward as ak
import numpy as np
import pytest

from garlic_gpu.evaluation.curves import binned, median, pi0_fit, pi0_peak, share
from garlic_gpu.evaluation.matching import label_clusters
from garlic_gpu.evaluation.pairs import close_pairs, diphotons, fitted_pi0s
from garlic_gpu.evaluation.truth import label_truth
from tests.evaluation.handmade import FACE, cluster, event, particle, table

# Two 2 GeV photons, each this far to the side, have the mass of a pi0.
SIDE = FACE * np.tan(np.arcsin(0.1349768 / 4))


@pytest.fixture(scope="module")
def decays(ild):
    """Twelve times: a pi0 measured 10% high, a stray photon that is found, and one that is not."""
    particles = [
        particle(111, 4, status=2),
        particle(22, 2, y=SIDE, parent=0),
        particle(22, 2, y=-SIDE, parent=0),
        particle(22, 1, y=SIDE + 100),
        particle(22, 1, y=SIDE + 130),
    ]
    repeats = np.zeros(12, int)
    truth = label_truth(event(particles, [{1: 2}, {2: 2}, {3: 1}, {4: 1}])[repeats], ild)
    found = table([cluster(2.2, SIDE), cluster(2.2, -SIDE), cluster(1, SIDE + 100)], [0, 1, 2, -1])[repeats]
    return truth, label_clusters(truth, found.photons, found.hit_photon)


def test_close_pairs_are_resolved_only_if_both_photons_are(decays):
    pairs = close_pairs(*decays)[5]
    assert pairs.distance.tolist() == pytest.approx([2 * SIDE, 100, 130, 30])
    assert pairs.resolved.tolist() == [True, True, False, False]


def test_the_peak_follows_the_energy_scale(decays):
    peak = pi0_peak(ak.Array({"diphotons": diphotons(*decays)}))
    assert (peak["pairs"], peak["peak_mev"], peak["peak_shift"]) == pytest.approx((12, 1.1 * 134.9768, 10))


def test_only_a_true_pair_has_a_true_energy(decays):
    pairs = [{"first_photon": 0, "second_photon": second, "energy": 4.05} for second in (1, 2)]
    pi0s = fitted_pi0s(*decays, ak.Array([pairs] * 12))
    assert pi0s[7, 0].tolist() == pytest.approx({"summed": 4.4, "fitted": 4.05, "true": 4})
    fit = pi0_fit(ak.Array({"pi0s": pi0s, "diphotons": diphotons(*decays)}))
    assert (fit["purity"], fit["efficiency"]) == (50, 100)


def test_bins_hold_their_upper_edge_and_leave_out_what_lies_beyond():
    x = np.array([0, 1, 1.5, 2, 2.5, np.inf, 0.5])
    curve = binned(share, np.array([1, 0, 1, 1, 0, 0, 0], bool), x, np.array([0, 1, 2, 2.2]), x != 0.5)
    assert curve.count.tolist() == [2, 2, 0]
    np.testing.assert_array_equal(curve.value, [50, 100, np.nan])
    assert curve.error[1] > 0


def test_the_error_of_a_gaussian_median():
    value, error = median(np.random.default_rng(0).normal(1, 0.2, 2500))
    assert error == pytest.approx(100 * 1.2533 * 0.2 / 50, rel=0.35)
    assert value == pytest.approx(100, abs=3 * error)
