"""Many events as flat columns with offsets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from garlic_gpu.compute import Array

STATE_FIELDS = ("x", "y", "z", "phi", "omega", "tan_lambda")


@dataclass(frozen=True)
class Batch:
    """On the host. Slices of it are views."""

    hit_offsets: np.ndarray
    hit_columns: tuple[np.ndarray, ...]
    """x, y, z and energy as float32, and the physical layer as int16."""
    track_offsets: np.ndarray
    outer_states: np.ndarray
    """float32, a row for each of STATE_FIELDS and a column for each track: the state nearest the ECAL."""
    first_states: np.ndarray
    """The same at each track's first hit."""
    gap_filled: np.ndarray
    """Whether each event has gap hits."""

    @property
    def n_events(self) -> int:
        return len(self.hit_offsets) - 1

    def events(self, start: int, stop: int) -> "Batch":
        hits = slice(self.hit_offsets[start], self.hit_offsets[stop])
        tracks = slice(self.track_offsets[start], self.track_offsets[stop])
        return Batch(
            self.hit_offsets[start : stop + 1] - hits.start,
            tuple(column[hits] for column in self.hit_columns),
            self.track_offsets[start : stop + 1] - tracks.start,
            self.outer_states[:, tracks],
            self.first_states[:, tracks],
            self.gap_filled[start:stop],
        )

    def split(self, hits: int, threads: int = 1) -> Iterator["Batch"]:
        """Whole events, in batches of about equal size and about `hits` hits at most. Always at least one."""
        # An empty event costs memory too.
        cost = self.hit_offsets + 16 * np.arange(self.n_events + 1)
        n_batches = ceil(cost[-1] / hits)
        # Equal shares for the threads, unless the batches would be too small to be worth their fixed cost.
        n_batches = max(min(ceil(n_batches / threads) * threads, 4 * cost[-1] // hits), n_batches, 1)
        targets = np.linspace(0, cost[-1], n_batches + 1)[1:-1]
        edges = [0, *np.setdiff1d(np.searchsorted(cost, targets), [0, self.n_events]), self.n_events]
        return (self.events(start, stop) for start, stop in pairwise(edges))


def run_holding(offsets: Array, item: int) -> int:
    """Which run of `offsets` an item lies in: a hit's or a track's event."""
    low = 0
    high = len(offsets) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        if offsets[middle] <= item:
            low = middle
        else:
            high = middle
    return low
