"""One run at a time for each output."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from garlic_gpu.errors import GarlicError


@contextmanager
def exclusive(output: Path, lock_file: Path) -> Iterator[None]:
    """The system drops the lock when its holder dies, so a killed run never blocks the next."""
    lock = FileLock(lock_file, blocking=False)
    with writing(output):
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise GarlicError(f"another run is writing {output}; wait for it or choose another output") from None
    try:
        yield
    finally:
        lock_file.unlink(missing_ok=True)
        lock.release()


@contextmanager
def writing(output: Path) -> Iterator[None]:
    """Reports a failed write as such. It has no OSError as its cause, which coffea would skip as a bad input."""
    try:
        yield
    except OSError as error:
        raise GarlicError(
            f"cannot write {output}: {error.strerror or error}; check its disk and permissions, then run again"
        ) from None
