"""The folder `OUT.parts`, which keeps finished chunks until the output is written."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from garlic_gpu.atomic import atomic_write
from garlic_gpu.errors import GarlicError
from garlic_gpu.run.resume import differences, refusal

_PART = re.compile(r"(\d+)-(\d+)\.parquet")


class ProgressFolder:
    def __init__(self, output: Path, settings: dict[str, Any], overwrite: bool) -> None:
        self.path = output.with_name(f"{output.name}.parts")
        self.log = self.path / "geant4.log"
        self._record = self.path / "job.json"
        self.calibration: list[float] = []
        self._settings = settings
        if self._record.is_file():
            self._resume(overwrite)
        elif self.path.exists() and any(entry.suffix != ".tmp" for entry in self.path.iterdir()):
            raise GarlicError(f"{self.path} is in the way of this run's chunks; move it or choose another output")
        self.save()

    def _resume(self, overwrite: bool) -> None:
        try:
            record = json.loads(self._record.read_text())
            found, calibration = list(differences(record["settings"], self._settings)), record["calibration"]
        except (ValueError, KeyError, TypeError):
            found = [f"{self._record.name} is damaged"]
        if not found:
            self.calibration = calibration
        elif overwrite or not self.parts():
            self.remove()
        else:
            raise refusal(
                f"{self.path} holds events that cannot be mixed with this run's",
                found,
                "Choose another output, or pass --overwrite to start afresh.",
            )

    def save(self) -> None:
        with atomic_write(self._record) as draft:
            draft.write_text(json.dumps({"settings": self._settings, "calibration": self.calibration}))

    def part(self, numbers: range) -> Path:
        return self.path / f"{numbers.start}-{numbers.stop}.parquet"

    def parts(self) -> list[range]:
        names = (_PART.fullmatch(entry.name) for entry in self.path.iterdir())
        return sorted((range(*map(int, name.groups())) for name in names if name), key=lambda part: part.start)

    def missing(self, n_events: int, chunk_events: int) -> Iterator[range]:
        start = 0
        for part in (*self.parts(), range(n_events, n_events)):
            stop = min(part.start, n_events)
            yield from (range(first, min(first + chunk_events, stop)) for first in range(start, stop, chunk_events))
            start = max(start, part.stop)

    def remove(self) -> None:
        shutil.rmtree(self.path)
