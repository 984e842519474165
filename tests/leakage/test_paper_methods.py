import numpy as np
import pytest

from garlic_gpu.leakage.committee import Committee
from garlic_gpu.leakage.design import REDUCED
from garlic_gpu.leakage.first_order import LossCurve, correct_first_order, weigh_energies
from garlic_gpu.leakage.paper_networks import fit_networks, network_inputs, network_sizes
from garlic_gpu.leakage.table import Showers
from tests.leakage.conftest import packaged


@pytest.mark.parametrize(("table", "count"), [(1, 1156), (2, 2741), (3, 2833), (4, 1225), (5, 3600), (6, 26896)])
def test_networks_have_the_papers_parameter_counts(table, count):
    inputs, _ = network_inputs(table, packaged("barrel").take(slice(5)), REDUCED)
    assert Committee(network_sizes(table, inputs.shape[1]), 2).parameters_per_member == count


@pytest.mark.parametrize("table", range(1, 7))
def test_networks_never_see_unread_layers(table):
    showers = packaged("barrel").take(slice(20))
    unread = ~np.isin(np.arange(60), REDUCED.read)
    changed = {
        name: np.where(np.resize(unread, values.shape[1]), np.float32(7), values) if values.ndim == 2 else values
        for name, values in showers.columns.items()
    }
    np.testing.assert_array_equal(*(network_inputs(table, each, REDUCED)[0] for each in (showers, Showers(changed))))


def test_weights_are_the_papers_equations():
    lost, seen = np.array([[1.0, 1.0], [3.0, 3.0]]), np.array([11.0, 13.0])
    assert weigh_energies(lost, [10, 13], seen, 2) == pytest.approx([(1 + 3 / 4) / (1 + 1 / 4), 3])
    assert weigh_energies(lost, [10, 13], seen, 10)[0] == pytest.approx((1 + 3 / 1024) / (1 + 1 / 1024))


def test_el6_restores_a_loss_that_it_determines():
    share = np.linspace(0.01, 0.19, 200)
    filled = np.zeros((200, 32), np.float32)
    filled[:, 0], filled[:, -1] = 1 - share, share
    curve = LossCurve.fit("EL6", filled, 1 / (1 - share / 2))
    np.testing.assert_allclose(correct_first_order([curve], 5 * filled)[20:-20], 5 / (1 - share[20:-20] / 2), rtol=1e-4)


@pytest.mark.parametrize("table", [2, 4])
def test_each_network_learns_its_own_set(table):
    inputs = np.random.default_rng(1).uniform(1, 2, (1200, 8)).astype(np.float32)
    lost = np.r_[inputs[:600, 0], 3 * inputs[600:, 1]]
    predicted = fit_networks(table, inputs, lost, [np.arange(600), np.arange(600, 1200)]).lost(inputs)
    assert np.abs(predicted / [inputs[:, 0], 3 * inputs[:, 1]] - 1).mean() < 0.03
