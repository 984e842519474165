import numpy as np
import pytest
from scipy.optimize import minimize

import garlic_gpu
from garlic_gpu.stages import photons as column
from garlic_gpu.stages.pi0s import PI0_MASS, find_pi0s
from tests.toys import CPU, ILD, event_of_hits, reconstruct


def photon_rows(energies, azimuths):
    rows = np.zeros((len(energies), len(column.COLUMNS)))
    rows[:, column.X], rows[:, column.Y] = 1900 * np.cos(azimuths), 1900 * np.sin(azimuths)
    rows[:, column.ENERGY], rows[:, column.ENERGY_ERROR] = energies, 0.17 * np.sqrt(energies)
    return rows


def fit(rows, **settings):
    return find_pi0s(CPU, rows, np.array([0, len(rows)], np.int32), garlic_gpu.Config(pi0s=settings).pi0s)


def test_the_mass_fit_finds_the_minimum_that_a_general_minimiser_finds():
    measured, angle = np.array([3.0, 1.2]), 0.08
    partner, fitted = fit(photon_rows(measured, [0, angle]), position_error_mm=1e-6)
    on_shell = {"type": "eq", "fun": lambda e: 2 * e[0] * e[1] * (1 - np.cos(angle)) / PI0_MASS**2 - 1}
    best = minimize(lambda e: np.sum(np.log(e / measured) ** 2 * measured / 0.17**2), measured, constraints=on_shell)
    assert list(partner) == [1, 0]
    px, py, pz, energy, mass_raw, chi2 = fitted[0]
    assert (energy, chi2) == pytest.approx((best.x.sum(), best.fun), rel=1e-3)
    assert np.sqrt(energy**2 - px**2 - py**2 - pz**2) == pytest.approx(PI0_MASS)
    assert mass_raw == pytest.approx(np.sqrt(2 * 3.6 * (1 - np.cos(angle))))


def test_a_photon_is_in_one_pi0_at_most_and_the_better_pair_wins():
    # Photon 1 fits photon 2 exactly and photon 0 nearly; photon 0 then takes photon 3.
    step = PI0_MASS / 2
    partner, _ = fit(photon_rows([2.0] * 5, np.array([-1.05, 0, 1, -2.15, 20]) * step))
    assert list(partner) == [3, 2, 1, 0, -1]


def leaving(vertex, phi, slope, pt, charge, after):
    """The state `after` mm across the field from the vertex."""
    omega = charge * 2.99792458e-4 * ILD.field / pt
    turned = phi - omega * after
    x, y = vertex[0] + (np.sin(phi) - np.sin(turned)) / omega, vertex[1] - (np.cos(phi) - np.cos(turned)) / omega
    return {"x": x, "y": y, "z": vertex[2] + slope * after, "phi": turned, "omega": omega, "tan_lambda": slope}


def test_a_conversion_is_found_at_its_vertex_among_other_tracks():
    phi, slope = 2.0, 0.6
    vertex = 300 * np.array([np.cos(phi), np.sin(phi), slope])
    tracks = [
        leaving(vertex, phi, slope, 0.7, -1, 90),
        leaving([0, 0, 0], phi, slope, 2.0, 1, 16),
        leaving(vertex, phi, slope, 1.8, 1, 70),
    ]
    (conversion,) = reconstruct(event_of_hits([], tracks), "best").conversions[0]
    assert (conversion.positive_track, conversion.negative_track) == (2, 0)
    assert [conversion.vertex.x, conversion.vertex.y, conversion.vertex.z] == pytest.approx(vertex, abs=0.1)
    assert (conversion.pt, conversion.phi, conversion.pz) == pytest.approx((2.5, phi, 2.5 * slope), rel=1e-4)


def test_two_hadrons_from_the_origin_that_curve_into_parallel_are_no_conversion():
    tracks = [leaving([0, 0, 0], 0.008, 0, 2.0, 1, 16), leaving([0, 0, 0], -0.008, 0, 2.0, -1, 16)]
    assert len(reconstruct(event_of_hits([], tracks), "best").conversions[0]) == 0


@pytest.mark.parametrize(
    ("radius", "phi", "charge", "slope"),
    [(0, 0, -1, 0), (300, 0, 1, 0), (300, 0.5, -1, 0), (300, 0, -1, 0.2)],
    ids=["from the origin", "like charges", "not pointing", "open in z"],
)
def test_other_pairs_are_no_conversions(radius, phi, charge, slope):
    tracks = [leaving([radius, 0, 0], phi, 0, 1.0, 1, 50), leaving([radius, 0, 0], phi, slope, 2.0, charge, 50)]
    assert len(reconstruct(event_of_hits([], tracks), "best").conversions[0]) == 0
