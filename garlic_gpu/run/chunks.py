"""The units of work: a job, its inputs, and ranges of entries sized by their hits."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import awkward as ak
import numpy as np

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io.events import TrackOrigin

CHUNK_HITS = 2_000_000  # the most that is read at once: 250 four-quark events, 40 MB
EVENT_COST = 50  # in hits, so that a chunk of empty events is bounded too


@dataclass(frozen=True)
class Job:
    """What to do with the events. It is sent to the workers, so it must pickle."""

    compute: Callable[[ak.Array], ak.Array]
    """Events to a table with one row for each."""
    describe: Callable[[Detector], dict[str, Any]]
    """Everything besides the input that decides the result. Results are never mixed if this differs."""
    detector: Detector | None = None
    tracks: TrackOrigin = "file"
    use_gpu: bool = False
    chunk_hits: int = CHUNK_HITS
    cpu_batch_hits: int = 250_000
    gpu_batch_hits: int = 8_000_000
    """Chunks are gathered across files up to this size, below which a card waits for Python."""


@dataclass(frozen=True)
class Input:
    index: int
    dataset: str
    file: str
    limit: int | None = None
    """Entries from here on are not wanted."""

    def end(self, n_events: int) -> int:
        return n_events if self.limit is None else min(self.limit, n_events)


@dataclass(frozen=True)
class Chunk:
    """A range of entries. Whoever opens the file cuts an unsized chunk, so that no file is opened just to plan."""

    input: Input
    start: int = 0
    stop: int | None = None
    sized: bool = False


@dataclass(frozen=True)
class Piece:
    """A chunk that has been read, with its events or, once computed, their result."""

    input: Input
    start: int
    stop: int
    n_events: int
    """In the whole file."""
    n_hits: int
    fingerprint: str
    detector: Detector
    rest: tuple[Chunk, ...]
    """What was cut off the chunk, and is still to do."""
    rows: Any


class BadFileError(InputError):
    """An input could not be read. No other error may be skipped."""


@dataclass(frozen=True)
class Failure:
    input: Input
    message: str


def split_by_hits(hit_counts: np.ndarray, chunk_hits: int) -> list[tuple[int, int]]:
    """Ranges of about equal cost that cover all events, each within one event of `chunk_hits` or less."""
    cost = np.cumsum(hit_counts.astype(np.int64) + EVENT_COST)
    if not len(cost):
        return [(0, 0)]
    n_chunks = -(-cost[-1] // chunk_hits)
    cuts = np.searchsorted(cost, cost[-1] / n_chunks * np.arange(1, n_chunks)) + 1
    return list(pairwise(sorted({0, *cuts.tolist(), len(cost)})))
