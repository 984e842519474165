"""Track states as real files have them, and tracks made from particles."""

import awkward as ak
import numpy as np
import pytest

from garlic_gpu import io
from garlic_gpu.errors import ConfigError, InputError
from tests.io.toy import make_toy, reference, state, xyz

IP, FIRST, LAST = state(1), state(2, (15, 0, 1)), state(3, (1500, 0, 150))
FACE = state(4, (2150, 0, 215))


def point(track):
    return [track.x, track.y, track.z]


@pytest.mark.parametrize(
    ("states", "outer", "first"),
    [
        pytest.param([FACE, LAST, IP, FIRST], (2150, 0, 215), (15, 0, 1), id="any order"),
        pytest.param([IP, FIRST, LAST], (1500, 0, 150), (15, 0, 1), id="missing"),
        pytest.param([IP, FIRST, LAST, state(4, omega=0, tan_lambda=0)], (1500, 0, 150), (15, 0, 1), id="zeros"),
        pytest.param([IP, LAST, state(4)], (1500, 0, 150), (0, 0, 0), id="no reference point"),
        pytest.param([IP, state(4, (2150, 0, 0), phi=np.nan)], (0, 0, 0), (0, 0, 0), id="not finite"),
        pytest.param([IP, LAST, state(4, (-2150, 0, -215))], (1500, 0, 150), (0, 0, 0), id="backwards to the barrel"),
        pytest.param([IP, LAST, state(4, (900, 0, -2307))], (1500, 0, 150), (0, 0, 0), id="backwards to the endcap"),
        pytest.param([state(4, (3000, 0, 2307)), FACE, FACE], (2150, 0, 215), (2150, 0, 215), id="repeated"),
        pytest.param([IP, state(4, (100, 0, 2307))], (100, 0, 2307), (0, 0, 0), id="in the hole"),
        pytest.param([state(1, (1, 2, 3), phi=np.pi / 2, d0=5, z0=7)], (-4, 2, 10), (-4, 2, 10), id="D0 and Z0"),
        pytest.param([state(77, (1, 2, 3))], (1, 2, 3), (1, 2, 3), id="unknown location"),
    ],
)
def test_states(states, outer, first, read):
    toy = make_toy(n_events=3)
    toy.add_track(2, [])
    toy.add_track(2, states)
    tracks = read(toy).tracks[2]
    assert len(tracks) == 2  # the toy's own, and this one
    assert point(tracks[1]) == pytest.approx(outer, abs=1e-5)
    assert point(tracks[1]["first"]) == pytest.approx(first, abs=1e-5)


@pytest.mark.parametrize("layout", ["old", "current"])
def test_a_curler_meets_the_ecal_with_its_last_segment(layout, read):
    toy = make_toy("ild", n_events=1)
    turns = [[state(3, (0, 900, z)), state(4, (500, z / 2, 2411.8))] for z in (1000, 2300)]
    turns = [reference("ClupatraTracks", toy.add_track(0, states, name="ClupatraTracks")) for states in turns]
    inner = reference("SiTracks", toy.add_track(0, [state(3, (300, 0, 30)), state(4, (1805, 7, 7))], name="SiTracks"))
    own = [IP, state(3, (1500, 0, 150)), state(4, (1805, 0, 180))]
    for segments in ([inner, *turns], [turns[0], inner], [reference("Dropped", 0)]):
        toy.add_track(0, own, segments)
    tracks = read(toy, layout).tracks[0, 1:]
    assert tracks.y.tolist() == [1150, 0, 0]
    assert tracks["first"].x.tolist() == [0, 0, 0]


@pytest.mark.parametrize("dropped", ["SiTracks_Refitted", ("SiTracks_Refitted", "trackStates")])
def test_missing_tracks_are_an_error_that_names_the_option(dropped, read):
    toy = make_toy().drop(dropped)
    with pytest.raises(InputError, match=r"would pass as photons.*--tracks none"):
        read(toy)
    events = read(toy, tracks="none", truth=True)
    assert (ak.sum(ak.num(events.tracks)), io.track_origin(events)) == (0, "none")
    assert not ak.any(events.particles.tracked)


def test_a_collection_of_blank_states_is_not_taken_for_an_empty_one(read):
    toy = make_toy(n_events=8).change(("SiTracks_Refitted", "trackStates"), "omega", lambda _: 0)
    with pytest.raises(InputError, match=r"no track .* has a usable state"):
        read(toy)


def test_states_beyond_their_list_are_damage(read):
    with pytest.raises(InputError, match="is damaged"):
        read(make_toy().change("SiTracks_Refitted", "trackStates_end", lambda end: end + 9))


def test_truth_tracks(read):
    toy = make_toy(n_events=1)
    toy.add_particle(0, 11, -1, (3, 0, 3), (2200, 0, 2000))
    toy.add_particle(0, 211, 1, (0.05, 0, 0.1), (0, 0, 2400))  # too soft
    toy.add_particle(0, 211, 1, (1, 0, 50), (0, 0, 2400))  # down the beam pipe
    toy.add_particle(0, 411, 1, (5, 0, 0), (1, 0, 0))  # decays at once
    events = read(toy, tracks="truth", truth=True)
    assert events.particles.tracked[0].tolist() == [False, True, False, True, False, False, False]
    tracks = events.tracks[0]
    assert tracks.omega.tolist() == pytest.approx([2 * 2.99792e-4, -2 * 2.99792e-4 / 3], rel=1e-5)
    assert tracks.phi.tolist() == pytest.approx([np.pi / 2, 0])
    assert tracks.tan_lambda.tolist() == [-3, 1]
    assert io.as_events(read(toy, truth=True), tracks="truth")[0].tracks.tolist() == events.tracks.tolist()

    # The electron has radiated by its last hit in the tracker. The muon chambers and secondaries do not count.
    for x, px, quality in ((1500, 1.5, 0), (500, 3, 0), (1800, 1, 1 << 30), (4000, 1, 0)):
        row = {"time": x / 300, "pathLength": 1, "quality": quality}
        toy.add("Tracker", 0, row | xyz("position", (x, 0, x)) | xyz("momentum", (px, 0, px)))
        toy.add(("Tracker", "particle"), 0, reference("MCParticles", 3))
    electron = read(toy, tracks="truth").tracks[0, 1]
    assert (electron.x, electron["first"].x) == (1500, 0)
    assert electron.omega == pytest.approx(2 * electron["first"].omega)


def test_an_unknown_origin_is_a_usage_error(toy_file):
    with pytest.raises(ConfigError, match="file, none, truth"):
        io.read_events(toy_file, tracks="thruth")
