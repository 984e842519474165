"""A folder of Parquet parts. Each part says in its own footer what it holds, so there is no journal to go stale."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import awkward as ak

from garlic_gpu.atomic import atomic_write
from garlic_gpu.errors import GarlicError, InputError
from garlic_gpu.io import PhotonTableWriter, read_provenance
from garlic_gpu.io.photon_table import SUCCESS
from garlic_gpu.run.locking import exclusive

FORMAT_VERSION = 1
_PART_NAME = re.compile(r"part-\d+-[0-9a-f]{8}-\d+\.parquet")


@dataclass(frozen=True)
class Part:
    file: str
    start: int
    stop: int
    fingerprint: str
    n_events: int | None
    """In the whole input, where that is known."""

    @property
    def tag(self) -> str:
        """The same for all parts of one input."""
        return hashlib.sha256(self.file.encode(errors="surrogateescape")).hexdigest()[:8]

    def name(self, input_index: int) -> str:
        """Names sort in row order."""
        return f"part-{input_index:06d}-{self.tag}-{self.start:09d}.parquet"


def write_part(path: Path, part: Part, rows: ak.Array, settings: dict[str, Any]) -> None:
    with PhotonTableWriter(path, {**settings, "part": asdict(part)}) as writer:
        writer.write(rows)


def read_part(path: Path) -> tuple[Part, dict[str, Any]]:
    """What the part holds, and the settings that made it."""
    remedy = "delete that part and run again, or pass --overwrite to start afresh"
    try:
        provenance = read_provenance(path)
        return Part(**provenance.pop("part")), provenance
    except InputError as error:
        raise GarlicError(f"cannot resume: {error}; {remedy}") from None
    except (KeyError, TypeError):
        raise GarlicError(f"cannot resume: {path} does not say which events it holds; {remedy}") from None


def existing_parts(folder: Path) -> list[Path]:
    """Refuses other tables: readers of the folder would take them for parts, and they are not ours to delete."""
    if folder.exists() and not folder.is_dir():
        raise GarlicError(f"{folder} is a file; name a folder, or a file that ends in .parquet or .root")
    paths = sorted(folder.glob("*.parquet"))
    for path in paths:
        if not _PART_NAME.fullmatch(path.name):
            raise GarlicError(f"{folder} holds {path.name}, which is not a part of this output; choose another folder")
    return paths


def remove_parts(folder: Path, paths: Sequence[Path]) -> None:
    """Call this before any change, even with no paths, so that a changing folder never looks finished."""
    for path in [folder / SUCCESS, *paths]:
        path.unlink(missing_ok=True)


def mark_finished(folder: Path, parts: dict[Path, Part], provenance: dict[str, Any]) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "provenance": provenance,
        "parts": sorted(path.name for path in parts),
        "n_events": sum(part.stop - part.start for part in parts.values()),
    }
    with atomic_write(folder / SUCCESS) as draft:
        draft.write_text(json.dumps(record, indent=1))


@contextmanager
def locked_folder(folder: Path) -> Iterator[list[Path]]:
    """Yields the parts that are there, having cleared away the drafts of a run that was killed."""
    existing_parts(folder)
    is_new = not folder.exists()
    try:
        with exclusive(folder, folder / ".lock.tmp"):
            for draft in [*folder.glob(".part-*.tmp"), *folder.glob(f".{SUCCESS}.*.tmp")]:
                draft.unlink()
            yield existing_parts(folder)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # only if the run left nothing
