"""Output to a folder of parts, which a rerun resumes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from garlic_gpu.run.chunks import Input, Job, Piece
from garlic_gpu.run.parts import Part, locked_folder, mark_finished, remove_parts, write_part
from garlic_gpu.run.resume import resume


class PartFolder:
    def __init__(
        self, path: Path, found: list[Path], inputs: Sequence[Input], job: Job, overwrite: bool, may_skip: bool
    ) -> None:
        self.path = path
        self._index = {each.file: each.index for each in inputs}
        # What is overwritten stays until there is something to replace it with.
        self._obsolete = found if overwrite else []
        self.parts, self.chunks, self.detector = resume(path, [] if overwrite else found, inputs, job, may_skip)
        self.kept = list(self.parts.values())

    def _change(self, removing: Sequence[Path] = ()) -> None:
        remove_parts(self.path, [*self._obsolete, *removing])
        self._obsolete = []

    def add(self, piece: Piece, settings: dict[str, Any]) -> None:
        self._change()
        part = Part(piece.input.file, piece.start, piece.stop, piece.fingerprint, piece.n_events)
        path = self.path / part.name(piece.input.index)
        write_part(path, part, piece.rows, settings)
        self.parts[path] = part

    def drop(self, bad: Input) -> None:
        if paths := [path for path, part in self.parts.items() if part.file == bad.file]:
            self._change(paths)
            self.parts = {path: part for path, part in self.parts.items() if part.file != bad.file}

    def finish(self, provenance: dict[str, Any]) -> None:
        # The list of inputs may have grown or been reordered since a part was named.
        named = {}
        for path, part in self.parts.items():
            if path != (right := self.path / part.name(self._index[part.file])):
                self._change()
                path.rename(right)
            named[right] = part
        mark_finished(self.path, named, provenance)


@contextmanager
def part_folder(path: Path, inputs: Sequence[Input], job: Job, overwrite: bool, may_skip: bool) -> Iterator[PartFolder]:
    with locked_folder(path) as found:
        yield PartFolder(path, found, inputs, job, overwrite, may_skip)
