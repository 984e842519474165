import numpy as np
import pytest
from scipy.integrate import solve_ivp

import garlic_gpu
from garlic_gpu.detector import helix
from garlic_gpu.detector.geometry import face_normals, pack_geometry
from tests.toys import CPU, FRONT, ILD


def extrapolate(states, detector=ILD):
    return helix.extrapolate(CPU, pack_geometry(detector), np.array(states, np.float32).T.copy())


def omega_of(pt, charge, detector=ILD):
    return charge * 2.99792458e-4 * detector.field / pt


def lorentz(charge, momentum, field):
    """du/ds = q (u x B) / p, with nothing of a helix's parameters in it."""
    strength = np.array([0, 0, charge * 2.99792458e-4 * field / momentum])
    return lambda _, state: np.concatenate([state[3:], np.cross(state[3:], strength)])


@pytest.mark.parametrize("charge", [1, -1])
def test_a_track_along_x_meets_the_face_where_its_circle_does(charge):
    radius = 5 / (2.99792458e-4 * 3.5)
    (found,) = extrapolate([[0, 0, 0, 0, omega_of(5, charge), 0.5]])
    turn = np.arcsin(FRONT / radius)
    assert found[:3] == pytest.approx([FRONT, -charge * radius * (1 - np.cos(turn)), 0.5 * radius * turn], abs=1e-3)
    assert np.arctan2(found[helix.DY], found[helix.DX]) == pytest.approx(-charge * turn)
    assert found[helix.MOMENTUM] == pytest.approx(5 * np.hypot(1, 0.5))


@pytest.mark.parametrize("name", ["ild", "cld", "sid"])
def test_impacts_and_onward_paths_agree_with_integrating_the_lorentz_force(name):
    detector, random = garlic_gpu.load_detector(name), np.random.default_rng(1)
    barrel, endcap, normals = detector.barrel, detector.endcap, face_normals(detector)

    def outside(_, state):
        in_barrel = min((state[:2] @ normals).max() - barrel.inner_radius, barrel.half_length - abs(state[2]))
        return max(in_barrel, abs(state[2]) - endcap.z)

    outside.terminal = True
    reached = 0
    for _ in range(16):
        charge, pt, phi = random.choice([-1, 1]), np.exp(random.uniform(-1.2, 3)), random.uniform(-np.pi, np.pi)
        start, slope = random.uniform(-300, 300, 3), random.choice([-1, 1]) * random.uniform(0.3, 2.5)
        found = extrapolate([[*start, phi, omega_of(pt, charge, detector), slope]], detector)
        direction = np.array([np.cos(phi), np.sin(phi), slope]) / np.hypot(1, slope)
        force = lorentz(charge, pt * np.hypot(1, slope), detector.field)
        options = {"rtol": 1e-9, "atol": 1e-9, "max_step": 40}
        impact = solve_ivp(force, (0, 3e4), [*start, *direction], events=outside, **options).y[:, -1]
        assert found[0, :6] == pytest.approx(impact, abs=0.02)
        reached += found[0, helix.REACHES]

        onward = solve_ivp(force, (0, 200), impact, **options).y[:, -1]
        assert helix.advance(found, 0, 200.0) == pytest.approx(onward[:5], abs=0.02)
        aside = np.cross(onward[3:], [0, 0, 1])
        point = onward[:3] + 7 * aside / np.linalg.norm(aside)
        assert helix.closest_approach(found, 0, *point) == pytest.approx((7, 200), abs=0.3)
    assert reached >= 10


@pytest.mark.parametrize(
    "state",
    [[0, 0, 0, 1, omega_of(0.3, 1), 0], [0, 0, 0, 1, omega_of(2, -1), 30]],
    ids=["circles for ever", "into the hole"],
)
def test_a_track_that_misses_the_ecal_is_marked(state):
    assert extrapolate([state])[0, helix.REACHES] == 0


def test_a_state_on_the_face_stays_and_a_straight_track_is_straight():
    on_face, straight = extrapolate([[FRONT - 0.001, 100, 200, 0.3, 1e-3, 0.1], [0, 0, 0, 0.1, 0, 0]])
    assert on_face[:3] == pytest.approx([FRONT, 100, 200], abs=0.01)
    assert straight[:3] == pytest.approx([FRONT, FRONT * np.tan(0.1), 0], abs=0.01)
