"""Output files appear whole or not at all."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from garlic_gpu.errors import GarlicError


def check_target(path: str | Path, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work is done, to replace an input, or an earlier output unless asked to."""
    path = Path(path)
    if not path.exists():
        return
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise GarlicError(f"{path} is an input; choose another output")
    if path.is_dir():
        raise GarlicError(f"{path} is a folder; name a file")
    if not overwrite:
        raise GarlicError(f"{path} exists; choose another output or pass --overwrite")


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yields a `.tmp` path beside `path`, which becomes `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
