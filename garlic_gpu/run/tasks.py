"""What a worker does: read a chunk, and compute a batch of them."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby

import awkward as ak

from garlic_gpu.errors import InputError
from garlic_gpu.io import open_source
from garlic_gpu.run.chunks import BadFileError, Chunk, Job, Piece, split_by_hits
from garlic_gpu.run.fingerprint import fingerprint
from garlic_gpu.tuning import reuse_freed_memory


class Reader:
    """Keeps the last file open, because opening a full EDM4hep file takes as long as reading hundreds of events."""

    def __init__(self) -> None:
        reuse_freed_memory()
        self._opened: tuple[object, ...] | None = None
        self._files = ExitStack()

    def close(self) -> None:
        self._opened = None
        self._files.close()

    def read(self, job: Job, chunk: Chunk) -> Piece:
        try:
            return self._read(job, chunk)
        except InputError as error:
            self.close()
            raise BadFileError(str(error)) from None

    def _read(self, job: Job, chunk: Chunk) -> Piece:
        file = chunk.input.file
        before = fingerprint(file)
        if self._opened != (wanted := (file, before, job.detector, job.tracks)):
            self.close()
            self._source = self._files.enter_context(open_source(file, job.detector, job.tracks))
            self._opened = wanted
        source = self._source

        start, stop = chunk.start, chunk.input.end(source.n_events) if chunk.stop is None else chunk.stop
        rest: tuple[Chunk, ...] = ()
        if not chunk.sized:
            (_, length), *others = split_by_hits(source.hit_counts()[start:stop], job.chunk_hits)
            rest = tuple(Chunk(chunk.input, start + first, start + last, sized=True) for first, last in others)
            stop = start + length
        events = source.read(start, stop)
        if fingerprint(file) != before:
            raise InputError(f"{file} changed while it was being read; run again once it is complete")
        n_hits = int(ak.sum(ak.num(events["hits"])))
        return Piece(chunk.input, start, stop, source.n_events, n_hits, before, source.detector, rest, events)


def compute_batch(job: Job, pieces: Sequence[Piece]) -> list[Piece]:
    """One call of the job for the events of all pieces; each piece comes back with its own rows of the result."""
    computed = []
    for _, alike in groupby(pieces, lambda piece: piece.detector):
        batch = list(alike)
        result = job.compute(ak.concatenate([piece.rows for piece in batch]) if len(batch) > 1 else batch[0].rows)
        # Behaviours would be pickled with every piece.
        result = ak.Array(result.layout, attrs=result.attrs)
        row = 0
        for piece in batch:
            computed.append(replace(piece, rows=result[row : row + len(piece.rows)]))
            row += len(piece.rows)
    return computed
