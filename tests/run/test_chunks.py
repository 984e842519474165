import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from garlic_gpu.run.chunks import EVENT_COST, split_by_hits


@given(st.lists(st.integers(0, 5000), min_size=1, max_size=80), st.integers(1, 20_000))
def test_ranges_cover_every_event_once_and_are_bounded(counts, chunk_hits):
    ranges = split_by_hits(np.array(counts), chunk_hits)
    assert [entry for start, stop in ranges for entry in range(start, stop)] == list(range(len(counts)))
    for start, stop in ranges:
        assert start < stop
        assert sum(counts[start : stop - 1]) + EVENT_COST * (stop - 1 - start) <= chunk_hits


def test_ranges_are_sized_by_hits_and_leave_no_sliver():
    assert split_by_hits(np.array([950] * 4 + [50] * 40), 4000) == [(0, 4), (4, 44)]
    assert split_by_hits(np.full(10, 950), 9000) == [(0, 5), (5, 10)]


def test_a_file_without_events_is_one_empty_range():
    assert split_by_hits(np.zeros(0, int), 100) == [(0, 0)]
