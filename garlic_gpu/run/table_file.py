"""Output to one Parquet or ROOT file: rows in input order, and no file unless the run ends well."""

import glob
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from garlic_gpu.atomic import check_target
from garlic_gpu.io import PhotonTableWriter
from garlic_gpu.run.chunks import Chunk, Input, Piece
from garlic_gpu.run.locking import exclusive
from garlic_gpu.run.parts import Part


class TableFile:
    def __init__(self, path: Path, inputs: Sequence[Input], may_skip: bool, files: ExitStack) -> None:
        self.path = path
        self.chunks = [Chunk(each) for each in inputs]
        self.detector = None
        self.kept: list[Part] = []
        self._may_skip = may_skip
        self._files = files
        self._writer: PhotonTableWriter | None = None
        self._order = [each.index for each in reversed(inputs)]
        self._next_entry = 0
        self._early: dict[int, dict[int, Piece]] = defaultdict(dict)
        self._held: list[Piece] = []
        self._dropped: set[int] = set()

    def add(self, piece: Piece, settings: dict[str, Any]) -> None:
        if self._writer is None:
            self._writer = self._files.enter_context(PhotonTableWriter(self.path, dict(settings)))
        self._early[piece.input.index][piece.start] = piece
        self._write_in_order()

    def drop(self, bad: Input) -> None:
        self._dropped.add(bad.index)
        self._write_in_order()

    def _write_in_order(self) -> None:
        while self._order and self._writer is not None:
            index = self._order[-1]
            if index not in self._dropped:
                if (piece := self._early[index].pop(self._next_entry, None)) is None:
                    return
                self._next_entry = piece.stop
                self._held.append(piece)
                complete = piece.stop == piece.input.end(piece.n_events)
                # Rows cannot be taken back, so a file that may yet be skipped waits until it is whole.
                while self._held and (complete or not self._may_skip):
                    self._writer.write(self._held.pop(0).rows)
                if not complete:
                    continue
            self._early.pop(self._order.pop(), None)
            self._next_entry, self._held = 0, []

    def finish(self, provenance: dict[str, Any]) -> None:
        assert self._writer is not None and not self._order
        self._writer.provenance.update(provenance)
        self._files.close()


@contextmanager
def table_file(path: Path, inputs: Sequence[Input], overwrite: bool, may_skip: bool) -> Iterator[TableFile]:
    with exclusive(path, path.with_name(f".{path.name}.lock.tmp")), ExitStack() as files:
        check_target(path, overwrite)
        for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):  # of a run that was killed
            draft.unlink()
        yield TableFile(path, inputs, may_skip, files)
