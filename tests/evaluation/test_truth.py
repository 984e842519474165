import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from garlic_gpu.errors import InputError
from garlic_gpu.evaluation.truth import Kind, label_truth, leading_particle
from tests.evaluation.handmade import FACE, event, particle, point, track


def test_kinds(ild):
    particles = [
        particle(22, 5, ends=point(300)),
        particle(-11, 3, status=0, parent=0, charge=1, born=point(300)),  # from a conversion
        particle(11, 3, charge=-1),
        particle(22, 1, status=0, parent=2, born=point(500)),  # bremsstrahlung
        particle(-211, 3, charge=-1),
        particle(130, 3),
        particle(13, 3, charge=-1),
    ]
    kinds = [Kind(kind).name for kind in label_truth(event(particles, []), ild).kind]
    assert kinds == ["PHOTON", "PHOTON", "ELECTRON", "PHOTON", "CHARGED_HADRON", "NEUTRAL_HADRON", "OTHER"]


def test_true_photons_are_generated_unconverted_and_within_acceptance(ild):
    particles = [
        particle(22, 5, y=100, z=200),
        particle(22, 5, ends=point(900)),
        particle(22, 5, x=400, z=-2411.8),
        particle(22, 5, x=200, z=2411.8),
        particle(22, 5, status=0),
        particle(22, 0),
    ]
    truth = label_truth(event(particles, []), ild)
    assert truth.is_aimed_photon.tolist() == [True, True, True, False, False, False]
    assert truth.is_true_photon.tolist() == [True, False, True, False, False, False]
    np.testing.assert_allclose(truth.impact[[0, 2]], [[FACE, 100, 200], [400, 0, -2411.8]], atol=1e-9)


def test_distances_stay_within_the_event(ild):
    crowded = event([particle(22, 1), particle(22, 1, y=30, z=40)], [], [track(y=-12), track(y=400)])
    truth = label_truth(ak.concatenate([crowded, event([particle(22, 1)], [])]), ild)
    np.testing.assert_allclose(truth.track_distance, [12, np.hypot(42, 40), np.inf], atol=1e-3)
    np.testing.assert_allclose(truth.photon_distance, [50, 50, np.inf])


def test_a_track_without_a_state_at_the_calorimeter_is_extrapolated(ild):
    radius = 50_000
    stiff, looper = track(0, x=0, omega=1 / radius), track(0, x=FACE - 20, omega=1 / 10)
    truth = label_truth(event([particle(22, 1)], [], [stiff, looper]), ild)
    assert truth.track_distance[0] == pytest.approx(radius - np.sqrt(radius**2 - FACE**2), abs=1e-3)


def test_backscatter_is_credited_to_the_particle_that_entered(ild):
    particles = [
        particle(211, 9, charge=1),
        particle(2112, 1, status=0, parent=0, born=point(FACE + 50)),
        particle(22, 0.1, status=0, parent=1, born=point(1000)),  # made in the tracker by the back-scattered neutron
    ]
    one = event(particles, [{0: 1.0, 2: 0.5}, {1: 0.25}, {None: 0.1}])
    truth = label_truth(ak.concatenate([one, one]), ild)
    np.testing.assert_allclose(truth.deposited, [1.75, 0, 0] * 2)
    assert leading_particle(truth.deposit).tolist() == [0, 0, -1, 3, 3, -1]


@given(st.lists(st.tuples(st.floats(0, 0.99), st.booleans(), st.booleans()), min_size=1, max_size=25))
def test_credit_agrees_with_a_walk_up_any_family_tree(ild, draws):
    parents = [-1, *(int(max(share, 0.9 * made) * (i + 1)) for i, (share, made, _) in enumerate(draws))]
    made, inside = [False, *(draw[1] for draw in draws)], [False, *(draw[2] for draw in draws)]
    particles = [
        particle(211, 1, parent=parent, status=0 if made[i] else 1, born=point(1900 if inside[i] else 10))
        for i, parent in enumerate(parents)
    ]
    expected = []
    for current in range(len(parents)):
        expected.append(current)
        while made[current]:
            if inside[current]:
                expected[-1] = parents[current]
            current = parents[current]
    truth = label_truth(event(particles, [{i: 1.0} for i in range(len(parents))]), ild)
    assert leading_particle(truth.deposit).tolist() == expected


def test_a_loop_of_parents_is_refused(ild):
    with pytest.raises(InputError, match="own ancestor"):
        label_truth(event([particle(11, 1, status=0, parent=1), particle(22, 1, status=0, parent=0)], []), ild)


def test_events_without_truth_are_refused(ild):
    with pytest.raises(InputError, match="truth=True"):
        label_truth(event([], [])[["hits", "tracks"]], ild)
