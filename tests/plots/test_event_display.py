import awkward as ak
import numpy as np
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

import garlic_gpu
from garlic_gpu.cli.app import app
from garlic_gpu.errors import InputError

DEMO = garlic_gpu.demo_file()


@pytest.fixture(scope="module")
def events():
    return garlic_gpu.read(DEMO, entry_stop=2)


@pytest.fixture(scope="module")
def result(events):
    return garlic_gpu.reconstruct(events, hits=True, details=True)


def drawn_hits(figure):
    scatter = figure.axes[0].collections[-1]
    return np.asarray(scatter.get_offsets()), scatter.get_facecolors()


def test_one_event_can_be_given_by_itself(events, result):
    expected = drawn_hits(garlic_gpu.show(events, 1))
    for figure in garlic_gpu.show(events[1]), garlic_gpu.show(events[1], result=result[1]):
        assert all(map(np.array_equal, drawn_hits(figure), expected))


def test_every_hit_is_drawn_in_the_one_colour_of_its_photon(events, result):
    places, colours = drawn_hits(garlic_gpu.show(events, 1))
    hits, labels = events.hits[1], result.hit_photon[1].to_numpy()
    assert len(places) == len(hits)
    at = {}
    for place, colour in zip(map(tuple, places), map(tuple, colours), strict=True):
        at.setdefault(place, set()).add(colour)
    shared = [
        set.intersection(*(at[place] for place in zip(hits.x[own].tolist(), hits.y[own].tolist(), strict=True)))
        for own in (labels == -1, labels == 0, labels == 1)
    ]
    assert all(shared)
    assert len(set.union(*shared)) >= 3


def test_tracks_end_where_they_meet_the_ecal(events, result):
    paths = garlic_gpu.show(events, 0, result).axes[0].collections[0].get_segments()
    impacts = result.impacts[0]
    stiff = (impacts.reaches & (impacts.momentum > 3)).to_numpy()
    ends = np.array([path[-1] for path in paths])
    assert np.median(np.hypot(ends[:, 0] - impacts.x.to_numpy(), ends[:, 1] - impacts.y.to_numpy())[stiff]) < 20


def test_a_file_an_array_and_a_given_result_draw_the_same(events, result):
    expected = drawn_hits(garlic_gpu.show(DEMO, 1))
    np.testing.assert_equal(drawn_hits(garlic_gpu.show(events, -1, result[["photons", "hit_photon"]])), expected)


@pytest.mark.parametrize("n_hits", [0, 1])
def test_an_event_without_photons_or_tracks(events, n_hits):
    bare = ak.with_field(ak.with_field(events, events.hits[:, :n_hits], "hits"), events.tracks[:, :0], "tracks")
    figure = garlic_gpu.show(ak.with_field(bare, r"/data/$\x$.root", "file"))
    figure.draw_without_rendering()
    assert figure.texts[0].get_text().startswith(rf"$\x$.root, entry 0: {n_hits} hits, 0 tracks, 0 photons")


def test_mistakes_are_named(events, result):
    with pytest.raises(InputError, match=r"no entry 8.*8 events"):
        garlic_gpu.show(DEMO, 8)
    with pytest.raises(InputError, match="hits=True"):
        garlic_gpu.show(events, 0, result[["photons"]])
    with pytest.raises(InputError, match="not that of these events"):
        garlic_gpu.show(events, 0, result[::-1])


def test_the_command_writes_a_picture_once(tmp_path):
    picture = tmp_path / "new" / "event.PNG"
    arguments = ["show", str(DEMO), "--entry", "2", "-o", str(picture)]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    red, green, blue = imread(picture)[..., :3].reshape(-1, 3).T
    assert np.sum((red > 0.8) & (green < 0.2) & (blue < 0.4)) > 200
    assert "--overwrite" in str(CliRunner().invoke(app, arguments).exception)
    assert ".png" in str(CliRunner().invoke(app, [*arguments[:-1], str(tmp_path / "event.txt")]).exception)
