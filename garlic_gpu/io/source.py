"""An open input, whose detector is known and whose events are read range by range."""

from abc import ABC, abstractmethod
from typing import Self

import awkward as ak
import numpy as np

from garlic_gpu.detector.description import Detector


class Source(ABC):
    name: str
    """The resolved path, or the URL."""
    detector: Detector
    n_events: int
    tracks: str
    """Where the tracks come from: file, none or truth."""

    @abstractmethod
    def hit_counts(self) -> np.ndarray:
        """Hits in each event, without reading them. For simulated hits, before the threshold."""

    def read(self, start: int | None = None, stop: int | None = None, truth: bool = False) -> ak.Array:
        """Validated events. `start` and `stop` work as in a slice."""
        start, stop, _ = slice(start, stop).indices(self.n_events)
        return self._read(start, max(start, stop), truth)

    @abstractmethod
    def _read(self, start: int, stop: int, truth: bool) -> ak.Array: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
