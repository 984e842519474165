"""A run's accounts: what has become of each input, and how much is left."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import awkward as ak

from garlic_gpu.errors import InputError
from garlic_gpu.run.chunks import Chunk, Piece


@dataclass(frozen=True)
class Summary:
    n_files: int
    n_events: int
    """In the output."""
    n_new_events: int
    n_new_photons: int
    """Those of this run, without what an earlier run left in the folder."""
    skipped: dict[str, str]
    """The reason for each file that was skipped."""


class Ledger:
    def __init__(self, skip_bad_files: bool, notice: Callable[[str], None]) -> None:
        self._skip_bad_files, self._notice = skip_bad_files, notice
        self.skipped: dict[str, str] = {}
        self.fingerprints: dict[str, str] = {}
        self.events: Counter[str] = Counter()
        self.new_events: Counter[str] = Counter()
        self.new_photons: Counter[str] = Counter()

    def reject(self, file: str, reason: str) -> None:
        if not self._skip_bad_files:
            raise InputError(reason)
        self._notice(f"Skipped: {reason}")
        self.skipped[file] = reason
        del self.events[file], self.new_events[file], self.new_photons[file]

    def count(self, piece: Piece) -> None:
        file = piece.input.file
        self.events[file] += len(piece.rows)
        self.new_events[file] += len(piece.rows)
        self.new_photons[file] += int(ak.sum(ak.num(piece.rows["photons"])))

    def summary(self) -> Summary:
        return Summary(
            len(self.events), self.events.total(), self.new_events.total(), self.new_photons.total(), self.skipped
        )


class Forecast:
    """Events done and expected. A file that has not been opened yet counts as the mean of the others."""

    def __init__(self, chunks: Sequence[Chunk], kept: Counter[str]) -> None:
        self._unopened, self._kept = {chunk.input.file for chunk in chunks}, Counter(kept)
        self._done = self._expected = self._n_opened = 0

    def after(self, piece: Piece) -> tuple[int, int]:
        if (file := piece.input.file) in self._unopened:
            self._unopened.remove(file)
            self._n_opened += 1
            self._expected += piece.input.end(piece.n_events) - self._kept[file]
        self._done += len(piece.rows)
        return self._done, self._expected + self._expected * len(self._unopened) // self._n_opened
