"""Both presets on hand-built showers."""

import numpy as np
import pytest

from tests.toys import FRONT, ILD, event, muon, reconstruct, shower, stiff_track

presets = pytest.mark.parametrize("preset", ["paper", "best"])


def impacts(photons):
    return np.column_stack([photons.position.y, photons.position.z]) * FRONT / np.array(photons.position.x)[:, None]


@presets
@pytest.mark.parametrize(("y", "z", "energy"), [(0, 0, 2.0), (300, -1500, 5.0), (-500, 800, 30.0)])
def test_a_photon_is_found_where_it_was_aimed(preset, y, z, energy):
    events = event(shower(y, z, energy))
    result = reconstruct(events, preset)[0]
    photon = result.photons[0]
    assert impacts(result.photons)[0] == pytest.approx([y, z], abs=3)
    assert photon.energy == pytest.approx(energy, rel=0.15 if preset == "best" else 0.35)
    held = events.hits[0].energy[result.hit_photon == 0]
    assert (photon.n_hits, photon.energy_raw) == (len(held), pytest.approx(np.sum(held), rel=1e-5))
    assert photon.p == pytest.approx(photon.energy, rel=1e-5)
    assert photon.deltaangle(photon.position) < 1e-3


@pytest.mark.parametrize(("preset", "apart"), [("paper", 45), ("best", 45), ("best", 16)])
def test_two_photons_are_told_apart_and_ordered_by_energy(preset, apart):
    photons = reconstruct(event(shower(100, 200, 6.0, 1), shower(100 + apart, 200, 12.0, 2)), preset).photons[0]
    assert impacts(photons[:2]) == pytest.approx(np.array([[100 + apart, 200], [100, 200]]), abs=3)
    assert photons.energy[0] / photons.energy[1] == pytest.approx(2, rel=0.25)


@presets
def test_a_muon_is_no_photon_and_gives_none_of_its_hits_to_one_beside_it(preset):
    track = [stiff_track(100, 200, 50.0)]
    assert len(reconstruct(event(muon(100, 200), tracks=track), preset).photons[0]) == 0
    events = event(muon(100, 200), shower(140, 200, 5.0), tracks=track)
    result = reconstruct(events, preset)[0]
    assert impacts(result.photons)[0] == pytest.approx([140, 200], abs=3)
    assert result.photons.track_distance[0] == pytest.approx(40, abs=3)
    hits = events.hits[0]
    on_track = np.hypot(hits.y * FRONT / hits.x - 100, hits.z * FRONT / hits.x - 200) < ILD.cell_size / 2
    assert np.sum(on_track) > 15
    assert np.mean(result.hit_photon[on_track] == -1) > 0.9


@presets
@pytest.mark.parametrize("charge", [1, -1])
def test_a_shower_with_its_own_track_is_an_electron_and_not_also_a_photon(preset, charge):
    tracks = [stiff_track(-400, 0, 3.0), stiff_track(100, 200, 20.0, charge)]
    result = reconstruct(event(shower(100, 200, 20.0), tracks=tracks), preset)[0]
    (electron,) = result.electrons
    assert (electron.track, electron.charge) == (1, charge)
    assert (electron.p, electron.energy) == (pytest.approx(20, rel=1e-4), pytest.approx(20, rel=0.15))
    assert np.sum(result.photons.energy) < 0.5


def test_the_paper_takes_no_electron_whose_energy_is_not_its_momentum():
    events = event(shower(100, 200, 20.0), tracks=[stiff_track(100, 200, 40.0)])
    assert len(reconstruct(events, "paper").electrons[0]) == 0


def test_two_photons_of_a_pi0s_mass_make_one_pi0():
    apart = FRONT * 0.135 / np.sqrt(2.0 * 3.0)
    result = reconstruct(event(shower(0, 0, 3.0, 1), shower(apart, 0, 2.0, 2), shower(0, 900, 1.0, 3)), "best")[0]
    (pi0,) = result.pi0s
    assert (pi0.first_photon, pi0.second_photon) == (0, 1)
    assert pi0.mass_raw == pytest.approx((result.photons[0] + result.photons[1]).mass, rel=1e-3)
    assert pi0.energy == pytest.approx(5, rel=0.05)
