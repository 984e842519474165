import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import garlic_gpu
from garlic_gpu.stages import grid
from garlic_gpu.stages.bins import COUNT, NO_BIN, bin_hits, sum_bins
from garlic_gpu.stages.index import EVENT, LAYER, SOURCE, UZ
from tests.toys import CPU, indexed


@pytest.fixture(scope="module")
def index():
    events = garlic_gpu.read(garlic_gpu.demo_file(), entry_stop=3)
    return indexed(ak.with_field(events, ak.concatenate([events.hits[:2], events.hits[2:, :40]]), "hits"))[0]


@given(st.floats(-3e3, 3e3), st.floats(-3e3, 3e3))
def test_the_rough_angle_is_within_its_stated_error(x, y):
    if np.hypot(x, y) > 1e-6:
        error = grid.rough_atan2(y, x) - np.arctan2(y, x)
        assert abs(np.sin(error)) < grid.ANGLE_ERROR / 2
        assert np.cos(error) > 0


@pytest.mark.parametrize("chord", [0.002, 0.03, 0.4, 2.0])
def test_a_window_meets_every_hit_in_its_cone_once(index, chord):
    directions, event, layer = index.hits[:, : UZ + 1], index.tags[:, EVENT], index.tags[:, LAYER]
    at_the_seam = np.argsort(np.abs(directions[:, 1]) + (directions[:, 0] > 0))[:5]
    for i in [*np.random.default_rng(0).integers(len(index), size=12), *at_the_seam, len(index) - 1]:
        e = int(event[i])
        row, rows, column, columns = map(int, grid.window(index.grid, e, *directions[i], chord))
        inside = (event == e) & (np.linalg.norm(directions - directions[i], axis=1) <= chord)
        strips = [grid.hits_in_strip(index.grid, e, row, column, columns, strip) for strip in range(2 * rows)]
        met = np.concatenate([np.arange(*strip) for strip in strips])
        assert sorted(met[inside[met]]) == list(np.flatnonzero(inside))
        assert (event[met] == e).all()
        if chord < 0.1:
            buckets = [grid.bucket_at(index.grid, e, row + r, column + c) for r in range(rows) for c in range(columns)]
            with np.errstate(over="ignore"):
                met = np.concatenate([np.arange(*grid.hits_in_layers(index.grid, b, 3, 9)) for b in buckets])
            assert sorted(met[inside[met]]) == list(np.flatnonzero(inside & (layer >= 3) & (layer <= 9)))


def test_every_hit_is_indexed_once(index):
    assert sorted(index.tags[:, SOURCE]) == list(range(len(index)))


def test_bins_count_what_numpy_counts(index):
    keys = np.random.default_rng(0).integers(-1, 3000, len(index))
    bins = bin_hits(index, keys)
    counts = sum_bins(index, bins, np.ones(len(index)))[:, COUNT]
    _, inverse, expected = np.unique(keys + 4000 * index.tags[:, EVENT], return_inverse=True, return_counts=True)
    assert (bins.leader[keys == NO_BIN] == -1).all()
    assert (counts[bins.leader] == expected[inverse])[keys != NO_BIN].all()


@given(st.lists(st.integers(-1, 6)))
def test_groups_list_their_members_in_order(labels):
    starts, members = CPU.group(np.array(labels, np.int32), 7)
    for group in range(7):
        assert list(members[starts[group] : starts[group + 1]]) == [
            i for i, label in enumerate(labels) if label == group
        ]
