"""Each stage of preset `paper` against the plain reading, on toy showers and on regions of the demo events."""

from functools import cache

import awkward as ak
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import garlic_gpu
from garlic_gpu.io import as_events
from tests import toys
from tests.reference.both import by_package, by_reference, groups
from tests.reference.calorimeter import unit
from tests.reference.observables import observe


def toy_jet(seed):
    """Photons, an electron and muons, crowded at a random place on one face."""
    random = np.random.default_rng(seed)
    places = random.uniform([-600, -2000], [600, 2000]) + random.normal(0, 45, (8, 2))
    energies = np.exp(random.uniform(np.log(0.15), np.log(15), 6))
    showers = [toys.shower(*places[k], energy, 10 * seed + k) for k, energy in enumerate(energies)]
    tracks = [toys.stiff_track(*places[0], 0.9 * energies[0]), *(toys.stiff_track(*place, 40) for place in places[6:])]
    event = toys.event(*showers, *(toys.muon(*place) for place in places[6:]), tracks=tracks)
    return as_events(event, toys.ILD)[0]


def toy_ring():
    """A ring of hits, with one seed, just outside a track's veto. Its centre of gravity is on the track."""
    cells = [(y, z) for y in range(-3, 4) for z in range(-3, 4) if 1.9 < np.hypot(y, z) < 2.9]
    layer, y, z = np.array([(layer, *cell) for layer in range(4) for cell in cells]).T
    energy = toys.MIP[0] * np.where((y == 2) & (z == 0), 9, 1)
    size = toys.ILD.cell_size
    deposits = layer, (y + 0.5) * size, (z + 0.5) * size, energy
    event = toys.event(deposits, tracks=[toys.stiff_track(size / 2, size / 2, 60)])
    return as_events(event, toys.ILD)[0]


def toy_electrons():
    """One shower many times over, with tracks whose momenta step through both edges of the E/p window."""
    places = [(y, z) for y in range(-450, 451, 150) for z in range(-300, 301, 200)]
    momenta = np.geomspace(1.2, 3.5, len(places))
    tracks = [toys.stiff_track(*place, momentum) for place, momentum in zip(places, momenta, strict=True)]
    return as_events(toys.event(*(toys.shower(*place, 2.5) for place in places), tracks=tracks), toys.ILD)[0]


def toy_late_starts():
    """Lines of hits through both stacks, with three to seven of them in the first 10 X0."""
    lines = [[part[start:] for part in toys.muon(100.0 * (start - 10), 0)] for start in range(8, 13)]
    return as_events(toys.event(*((*line[:3], 3 * line[3]) for line in lines)), toys.ILD)[0]


@cache
def demo_events():
    return garlic_gpu.read(garlic_gpu.demo_file())


def demo_region(entry, select):
    event = demo_events()[entry : entry + 1]
    hits = event.hits[0]
    kept = select(unit(np.column_stack([hits[axis].to_numpy() for axis in "xyz"])))
    return ak.with_field(event, hits[kept][None], "hits")


def jet(direction):
    near = direction[::50] @ direction.T > np.cos(0.2)
    return near[near.sum(axis=1).argmax()]


def overlap(direction):
    return np.abs(np.abs(direction[:, 2]) - 0.78) < 0.06


def from_first_hits(event):
    """So that the tracks must be extrapolated."""
    return ak.with_field(event, ak.with_field(event.tracks.first, event.tracks.first, "first"), "tracks")


SAMPLES = {
    **{f"toy {seed}": lambda seed=seed: toy_jet(seed) for seed in range(8)},
    **{f"jet {entry}": lambda entry=entry: demo_region(entry, jet) for entry in range(2, 7)},
    **{f"overlap {entry}": lambda entry=entry: demo_region(entry, overlap) for entry in (2, 5, 7)},
    "ring": toy_ring,
    "electrons": toy_electrons,
    "late starts": toy_late_starts,
    "first hits": lambda: from_first_hits(demo_region(3, jet)),
}


@cache
def outcomes(sample):
    event = SAMPLES[sample]()
    package = by_package(event)
    return package, by_reference(event, package)


@pytest.fixture(params=SAMPLES)
def both(request):
    return outcomes(request.param)


def test_the_samples_reach_every_rule():
    found = [outcomes(sample)[1] for sample in SAMPLES]
    rules = {
        "electron": lambda r: (r.electrons >= 0).any(),
        "hit on a track": lambda r: (r.near_tracks & (r.electrons < 0)).any(),
        "track that misses": lambda r: not all(track.reaches for track in r.tracks),
        "small pre-cluster": lambda r: ((r.preclusters < 0) & ~r.near_tracks & (r.electrons < 0)).any(),
        "core in the second stack": lambda r: (r.hits.pseudo_layer[r.cores >= 0] >= 20).any(),
        "core behind the gap": lambda r: (r.hits.pseudo_layer > r.hits.surface_layer)[r.cores >= 0].any(),
        "soft cluster": lambda r: any(r.hits.energy[list(c)].sum() < 0.15 for c in groups(r.grown)),
        "cluster on a track": lambda r: any(
            r.hits.energy[list(c)].sum() > 0.15 for c in groups(r.grown) - groups(r.passed)
        ),
        "merge": lambda r: len(groups(r.merged)) < len(groups(r.passed)),
    }
    assert [rule for rule, applies in rules.items() if not any(map(applies, found))] == []


def test_layers_and_depth(both):
    package, hits = both[0], both[1].own_hits
    step = np.maximum(abs(package.surface_layer - hits.surface_layer), abs(package.pseudo_layer - hits.pseudo_layer))
    # In a corner of the barrel or behind the gap, a hit can lie within 0.1 mm of midway between two layers.
    assert step.max() <= 1
    assert step.mean() < 0.005
    np.testing.assert_allclose(package.depth[step == 0], hits.depth[step == 0], rtol=1e-9)
    np.testing.assert_allclose(package.mips, hits.mips, rtol=1e-9)


def test_track_impacts(both):
    for impact, track in zip(both[0].result.impacts.tolist(), both[1].tracks, strict=True):
        assert impact["reaches"] == track.reaches
        if track.reaches:
            assert [impact[axis] for axis in "xyz"] == pytest.approx(track.impact, abs=0.01)
            assert [impact[f"d{axis}"] for axis in "xyz"] == pytest.approx(track.direction(0), abs=1e-5)
            assert impact["momentum"] == pytest.approx(track.momentum, rel=1e-5)


@pytest.mark.parametrize("veto", ["electrons", "near_tracks"])
def test_vetoes(both, veto):
    np.testing.assert_array_equal(*(getattr(outcome, veto) for outcome in both))


def test_seeds(both):
    found, expected = np.array([list(seed.values()) for seed in both[0].result.seeds.tolist()]), both[1].seeds
    assert len(found) == len(expected) > 0
    assert cdist(expected, found).min(axis=1).max() < 0.001


@pytest.mark.parametrize("stage", ["preclusters", "cores", "grown", "passed", "merged"])
def test_hits_are_grouped_alike(both, stage):
    assert groups(getattr(both[0], stage)) == groups(getattr(both[1], stage))


def test_energies_positions_and_observables(both):
    result, reference = both[0].result, both[1]
    hits, label = reference.hits, result.hit_candidate.to_numpy()
    assert groups(label) == groups(reference.merged)
    for number, candidate in enumerate(result.candidates.tolist()):
        members = label == number
        assert candidate["energy"] == pytest.approx(hits.energy[members].sum(), rel=1e-6)
        centre = np.average(hits.position[members], axis=0, weights=hits.energy[members])
        assert list(candidate["position"].values()) == pytest.approx(centre, abs=0.001)
        if members.sum() > 1:  # one hit has no axis
            expected = observe(reference.ecal, hits, members, reference.tracks)
            assert candidate["observables"] == pytest.approx(expected, rel=1e-4, abs=1e-4)
