"""The processor's photon tables. Workers write drafts, which become a folder of parts only when the run ends."""

import json
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import awkward as ak

from garlic_gpu.errors import GarlicError
from garlic_gpu.run.fingerprint import fingerprint
from garlic_gpu.run.locking import writing
from garlic_gpu.run.parts import Part, existing_parts, locked_folder, mark_finished, remove_parts, write_part
from garlic_gpu.run.resume import differences, refusal


@dataclass(frozen=True)
class Draft:
    path: Path
    part: Part
    settings: str
    """As JSON, which is much smaller than the objects."""


class DatasetTables:
    def __init__(self, root: Path, overwrite: bool) -> None:
        self._root = root.expanduser().absolute()
        self._overwrite = overwrite
        self._drafts = self._root / f".drafts.{uuid.uuid4().hex[:8]}.tmp"

    def folder(self, dataset: str) -> Path:
        """A dataset may be called `/ILD/4q` or `..`, so its name is quoted as in a URL."""
        name = quote(dataset, safe=" +=,")
        return self._root / (name if name[:1] not in "." else "%2E" + name[1:])

    def check_free(self, dataset: str) -> None:
        if existing_parts(self.folder(dataset)) and not self._overwrite:
            raise GarlicError(
                f"{self.folder(dataset)} holds a photon table; choose another output or set overwrite=True"
            )

    def write(self, file: str, start: int, result: ak.Array, settings: dict[str, Any]) -> Draft:
        part = Part(file, start, start + len(result), fingerprint(file), None)
        path = self._drafts / f"{uuid.uuid4().hex}.parquet"
        with writing(self._root):
            write_part(path, part, result, settings)
        return Draft(path, part, json.dumps(settings))

    def publish(self, dataset: str, drafts: Sequence[Draft], files: dict[str, int]) -> Path:
        folder = self.folder(dataset)
        settings, *others = map(json.loads, dict.fromkeys(draft.settings for draft in drafts))
        if others:
            raise refusal(
                f"the chunks of {dataset} cannot share a table",
                list(differences(settings, others[0])),
                "Give each detector its own dataset, and every worker the same garlic-gpu and model.",
            )
        if not all(draft.path.exists() for draft in drafts):
            raise GarlicError(
                f"what the workers wrote to {self._root} is not there on this machine; "
                "choose a shared file system, or use `garlic-gpu reco --scheduler`, which needs none for its output"
            )
        index = {file: position for position, file in enumerate(files)}
        parts = {folder / draft.part.name(index[draft.part.file]): draft for draft in drafts}
        inputs = [{"dataset": dataset, "file": file, "n_events": n_events} for file, n_events in files.items()]
        with locked_folder(folder) as earlier, writing(folder):
            self.check_free(dataset)
            remove_parts(folder, earlier)
            for path, draft in parts.items():
                draft.path.rename(path)
            mark_finished(folder, {path: draft.part for path, draft in parts.items()}, {**settings, "inputs": inputs})
        return folder

    def discard_drafts(self) -> None:
        shutil.rmtree(self._drafts, ignore_errors=True)
