"""A cheap way to tell that an input has changed."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

import fsspec

from garlic_gpu.io.paths import is_url
from garlic_gpu.run.chunks import BadFileError

HEADER_BYTES = 4096  # holds the UUID of a ROOT file


def fingerprint(file: str) -> str:
    """Readable, because messages quote it. Servers need not give a time, so a URL is told by its header."""
    try:
        if is_url(file):
            system, path = fsspec.url_to_fs(file)
            size = system.size(path)
            header = system.cat_file(path, 0, min(HEADER_BYTES, size or HEADER_BYTES))[:HEADER_BYTES]
            return f"{size} bytes, header {hashlib.sha256(header).hexdigest()[:16]}"
        status = Path(file).stat()
    except FileNotFoundError:
        raise BadFileError(f"{file}: no such file; check the {'address' if is_url(file) else 'path'}") from None
    except Exception as error:  # each protocol raises errors of its own
        raise BadFileError(f"{file} cannot be read: {error}") from None
    return f"{status.st_size} bytes, modified {datetime.fromtimestamp(status.st_mtime, UTC).isoformat(' ')}"
